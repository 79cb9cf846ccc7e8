// What to do instead, for flags of perf that several commands lack.
#pragma once

#define NO_HARDWARE_TRACES "stint does not decode hardware traces."
#define USE_BRACES "Write the group in braces: -e '{cycles,instructions}'."
#define OWN_UNWINDER "stint has one unwinder, its own."
#define OWN_LINE_READER "stint reads source lines itself."
#define NO_GUEST_CODE "Record inside the guest too, and merge with `stint inject --guest-data`."
