// Reads the input as ~/.perfconfig.
#include "cli/config.h"
#include "fuzz/input.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	char path[32];
	AUTO_CLOSE int fd = file_with(bytes, size, path);
	SCOPED(config) config = { 0 };
	stint_error_free(config_read_file(&config, path));
	FOR_EACH(setting, &config)
		if (!strchr(setting->name, '.') || config_find(&config, setting->name) < setting)
			abort();
	return 0;
}
