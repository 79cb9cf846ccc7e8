# packaging/make-static links this before libstint.a, whose linkage.c is then never taken.
static_library('stint-static', 'linkage.c', 'terminals.c',
  objects: stint.extract_all_objects(recursive: false),
  dependencies: libstint_dependency.partial_dependency(compile_args: true, includes: true),
  build_by_default: false,
)
