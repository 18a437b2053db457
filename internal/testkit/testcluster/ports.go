package testcluster

import (
	"fmt"
	"runtime"
	"syscall"
)

// A portSet holds loopback ports with sockets that are bound but never listen. A node can still listen
// on such a port, it refuses connections while none does, and no other test is handed it meanwhile.
type portSet struct{ sockets []int }

func (s *portSet) reserve(count int) ([]int, error) {
	ports := make([]int, count)
	for i := range ports {
		port, err := s.bind()
		if err != nil {
			return nil, fmt.Errorf("reserve a loopback port: %w", err)
		}
		ports[i] = port
	}
	if runtime.GOOS != "linux" {
		s.release() // Only Linux lets the node share the port.
	}
	return ports, nil
}

// bind reserves one free port.
func (s *portSet) bind() (int, error) {
	// No child process may inherit the socket before it is marked close-on-exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return 0, err
	}
	syscall.CloseOnExec(fd)
	s.sockets = append(s.sockets, fd)
	if err := syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1); err != nil {
		return 0, err
	}
	if err := syscall.Bind(fd, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		return 0, err
	}
	addr, err := syscall.Getsockname(fd)
	if err != nil {
		return 0, err
	}
	return addr.(*syscall.SockaddrInet4).Port, nil
}

func (s *portSet) release() {
	for _, fd := range s.sockets {
		syscall.Close(fd)
	}
	s.sockets = nil
}
