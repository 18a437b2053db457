/* Runs the ClickHouse server inside a Python extension of chDB, without Python. LIBRARY is the extension's path. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_GLOBAL);
    int (*server)(int, char **) = library ? dlsym(library, "_Z25mainEntryClickHouseServeriPPc") : NULL;
    void (*update_phdr_cache)(void) = server ? dlsym(library, "_Z15updatePHDRCachev") : NULL;
    if (!update_phdr_cache) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    /* ClickHouse's own main does this. Without it, the server turns its profiler off. */
    if (getenv("CHTRACE_TEST_PROFILER"))
        update_phdr_cache();
    /* The first argument is "server", as for a clickhouse binary. */
    argv[1] = argv[0];
    return server(argc - 1, argv + 1);
}
