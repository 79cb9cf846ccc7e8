// The Python side of `script -s`, which the build makes from this folder's modules.
#pragma once

/// A name and then a source for each module, each with its NUL. An empty name ends them.
extern const char python_modules[];
