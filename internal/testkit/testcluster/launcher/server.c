/* Runs the ClickHouse server inside a Python extension of chDB, without Python. LIBRARY is the extension's path. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_GLOBAL);
    int (*server)(int, char **) = library ? dlsym(library, "_Z25mainEntryClickHouseServeriPPc") : NULL;
    if (!server) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    /* The first argument is "server", as for a clickhouse binary. */
    argv[1] = argv[0];
    return server(argc - 1, argv + 1);
}
