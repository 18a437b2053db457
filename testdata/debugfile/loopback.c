// Preloaded into debuginfod by its test. Version 0.188 has no option for the
// address to listen on, and a test's server must not be open to the network.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <sys/syscall.h>
#include <unistd.h>

int loopback_bind(int fd, const struct sockaddr *address, socklen_t size) __asm__("bind");

int loopback_bind(int fd, const struct sockaddr *address, socklen_t size) {
    if (address->sa_family == AF_INET) {
        struct sockaddr_in v4 = *(const struct sockaddr_in *)address;
        v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        return syscall(SYS_bind, fd, &v4, sizeof v4);
    }
    if (address->sa_family == AF_INET6) {
        struct sockaddr_in6 v6 = *(const struct sockaddr_in6 *)address;
        inet_pton(AF_INET6, "::ffff:127.0.0.1", &v6.sin6_addr);
        return syscall(SYS_bind, fd, &v6, sizeof v6);
    }
    return syscall(SYS_bind, fd, address, size);
}
