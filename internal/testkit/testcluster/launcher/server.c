/* Runs the ClickHouse server inside a Python extension of chDB, without Python. LIBRARY is the extension's path. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>

typedef int visitor(struct dl_phdr_info *, size_t, void *);
static int (*iterate)(visitor *, void *);

/*
 * ClickHouse replaces this function with one that takes no lock, so that its profiler can unwind in a signal handler.
 * A library that is loaded later cannot replace it, so this program does, and passes the calls on.
 */
int dl_iterate_phdr(visitor *visit, void *data)
{
    if (!iterate)
        iterate = dlsym(RTLD_NEXT, "dl_iterate_phdr");
    return iterate(visit, data);
}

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
    if (getenv("CHTRACE_TEST_PROFILER")) {
        update_phdr_cache();
        iterate = dlsym(library, "dl_iterate_phdr");
    }
    /* The first argument is "server", as for a clickhouse binary. */
    argv[1] = argv[0];
    return server(argc - 1, argv + 1);
}
