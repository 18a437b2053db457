/*
 * Runs statements for front.go, which describes the messages, on the engine inside a Python extension of chDB 1.x.
 * LIBRARY is the extension's path. The arguments are the configuration file and the data directory.
 * The engine starts afresh for each message, which takes about 30 ms.
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* chDB's local_result_v2. */
struct result {
    char *output;
    size_t length;
    void *storage;
    double elapsed;
    uint64_t rows_read, bytes_read;
    char *error;
};

static void answer(FILE *answers, const char *status, const char *body, size_t length)
{
    fprintf(answers, "%s %zu\n", status, length);
    fwrite(body, 1, length, answers);
    fflush(answers);
}

int main(int argc, char **argv)
{
    void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_GLOBAL);
    struct result *(*query)(int, char **) = library ? dlsym(library, "query_stable_v2") : NULL;
    void (*release)(struct result *) = query ? dlsym(library, "free_result_v2") : NULL;
    if (!release) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    FILE *requests = fdopen(3, "r"), *answers = fdopen(4, "w");
    /* chDB records each SET statement in this file, and would repeat it before later messages. */
    char remembered[4096];
    snprintf(remembered, sizeof remembered, "%s/set_statements", argv[2]);
    char format[64];
    size_t length;
    while (fscanf(requests, "%63s %zu%*c", format, &length) == 2) {
        char *sql = calloc(length + 1, 1);
        if (!sql || fread(sql, 1, length, requests) != length)
            return 1;
        char *args[] = {
            "clickhouse", "--config-file", argv[1], "--path", argv[2], "--output-format", format, "--query", sql, "--multiquery",
        };
        /* With --multiquery, the rows of an INSERT would end at their first line break. */
        int count = sizeof args / sizeof *args;
        struct result *result = query(strncmp(sql, "SET ", 4) == 0 ? count : count - 1, args);
        if (!result)
            answer(answers, "ok", "", 0);
        else if (result->error)
            answer(answers, "error", result->error, strlen(result->error));
        else
            answer(answers, "ok", result->output, result->length);
        remove(remembered);
        release(result);
        free(sql);
    }
    return 0;
}
