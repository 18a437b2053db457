package clientconfig

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"testing"

	"github.com/chtrace/chtrace/internal/core/env"
	"github.com/chtrace/chtrace/internal/source/conn"
)

// firstBytes connects by a file and flags to port 9440 of a listener of its own, and returns what that receives first.
// On Linux all of 127/8 is loopback, so each listener can have that port.
func firstBytes(t *testing.T, file string, flags Flags) []byte {
	host := fmt.Sprintf("127.%d.%d.%d", 1+rand.N(254), rand.N(256), 1+rand.N(254))
	listener, err := net.Listen("tcp", host+":9440")
	if err != nil {
		t.Fatal(err)
	}
	var received []byte
	var listening sync.WaitGroup
	listening.Go(func() {
		defer listener.Close()
		client, err := listener.Accept()
		if err != nil {
			return
		}
		defer client.Close()
		buffer := make([]byte, 64<<10)
		size, _ := client.Read(buffer)
		received = buffer[:size]
	})
	defer listener.Close()

	environment := env.Env{Dir: t.TempDir()}
	if err := os.WriteFile(environment.Path("c.xml"), []byte("<c><password>hunter2</password>"+file+"</c>"), 0o600); err != nil {
		t.Fatal(err)
	}
	flags["config-file"] = "c.xml"
	flags["host"] = host
	options, err := Resolve(environment, flags)
	if err != nil {
		t.Fatal(err)
	}
	if options.Addr[0] != listener.Addr().String() {
		t.Fatalf("the address is %s", options.Addr[0])
	}
	if _, err := conn.Pin(t.Context(), options); err == nil {
		t.Error("connected to a listener that says nothing")
	}
	listener.Close()
	listening.Wait()
	return received
}

func TestThePasswordGoesInTheClearOnlyOnRequest(t *testing.T) {
	t.Parallel()
	const plainEntry = "<connections_credentials><connection><name>db</name><secure>0</secure></connection></connections_credentials>"
	const tlsHandshake = "\x16\x03"
	for name, c := range map[string]struct {
		file  string
		flags Flags
		clear bool
	}{
		"a false secure":               {file: "<secure>false</secure><port>9440</port>", flags: Flags{}},
		"a false flag":                 {flags: Flags{"port": "9440", "secure": "false"}},
		"9440 as the plain port":       {file: "<tcp_port>9440</tcp_port>", flags: Flags{}},
		"secure above a plain entry":   {file: "<secure>1</secure>" + plainEntry, flags: Flags{"port": "9440", "connection": "db"}},
		"no-secure in the file":        {file: "<no-secure/><port>9440</port>", flags: Flags{}, clear: true},
		"no-secure as a flag":          {flags: Flags{"port": "9440", "no-secure": "true"}, clear: true},
		"a false secure in that entry": {file: plainEntry, flags: Flags{"port": "9440", "connection": "db"}, clear: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got := firstBytes(t, c.file, c.flags)
			if bytes.Contains(got, []byte("hunter2")) != c.clear || bytes.HasPrefix(got, []byte(tlsHandshake)) == c.clear {
				t.Errorf("the server received %.100q", got)
			}
		})
	}
}
