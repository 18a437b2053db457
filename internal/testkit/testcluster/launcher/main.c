/* Runs clickhouse-local out of libchdb.so, with this program's command line. */
#include <stdio.h>

void *chdb_query_cmdline(int argc, char **argv);
const char *chdb_result_error(void *result);
char *chdb_result_buffer(void *result);
size_t chdb_result_length(void *result);

int main(int argc, char **argv)
{
    void *result = chdb_query_cmdline(argc, argv);
    const char *error = result ? chdb_result_error(result) : "the engine returned no result";
    if (error) {
        fprintf(stderr, "%s\n", error);
        return 1;
    }
    size_t length = chdb_result_length(result);
    return (length && fwrite(chdb_result_buffer(result), length, 1, stdout) != 1) || fflush(stdout);
}
