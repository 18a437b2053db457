package testcluster

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A front is the HTTP interface of an engine that cannot listen. It passes each statement, with its parameters and
// settings, to a worker process, and returns the engine's bytes or its error. It makes up no answer.
//
// Each message is a line with a word and a length, and then so many bytes. The worker reads the default format
// and the SQL from descriptor 3. It writes "ok" and the output, or "error" and the message, to descriptor 4.
type front struct {
	mu       sync.Mutex
	requests io.Writer
	answers  *bufio.Reader
}

// startBehindFront is [startTied] for a worker, which is served on the port until it exits.
func startBehindFront(cmd *exec.Cmd, port int) (chan struct{}, error) {
	workerRequests, requests, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer workerRequests.Close()
	answers, workerAnswers, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer workerAnswers.Close()
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return nil, err
	}
	cmd.ExtraFiles = []*os.File{workerRequests, workerAnswers}
	exited, err := startTied(cmd)
	if err != nil {
		listener.Close()
		return nil, err
	}
	server := &http.Server{Handler: &front{requests: requests, answers: bufio.NewReader(answers)}}
	go server.Serve(listener)
	closed := make(chan struct{})
	go func() {
		<-exited
		server.Close()
		requests.Close()
		answers.Close()
		close(closed)
	}()
	return closed, nil
}

var errorCode = regexp.MustCompile(`^Code: (\d+)`)

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	params := r.URL.Query()
	user, _, _ := r.BasicAuth()
	if cmp.Or(user, params.Get("user"), r.Header.Get("X-ClickHouse-User"), "default") != "default" {
		http.Error(w, "the front has only the default user", http.StatusNotImplemented)
		return
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	sql := string(body)
	if params.Has("query") {
		sql = params.Get("query") + "\n" + sql
	}
	format := cmp.Or(r.Header.Get("X-ClickHouse-Format"), "TabSeparated")
	status, output, err := f.exchange(format, setStatements(params)+sql)
	if err != nil {
		http.Error(w, "the worker did not answer: "+err.Error(), http.StatusBadGateway)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	if status != "ok" {
		if code := errorCode.FindSubmatch(output); code != nil {
			w.Header().Set("X-ClickHouse-Exception-Code", string(code[1]))
		}
		w.WriteHeader(http.StatusInternalServerError)
	}
	w.Write(output)
}

// notSettings are the URL parameters that address the HTTP interface itself.
var notSettings = []string{"query", "user", "wait_end_of_query"}

var sqlEscaper = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

// setStatements returns SQL that applies the bound parameters and the settings of a URL.
func setStatements(params url.Values) string {
	var sql, last strings.Builder
	for _, name := range slices.Sorted(maps.Keys(params)) {
		if slices.Contains(notSettings, name) {
			continue
		}
		to := &sql
		if name == "readonly" {
			to = &last // It forbids the others.
		}
		fmt.Fprintf(to, "SET %s = '%s';\n", name, sqlEscaper.Replace(params.Get(name)))
	}
	return sql.String() + last.String()
}

// exchange sends one message to the worker, and returns its answer.
func (f *front) exchange(format, sql string) (status string, body []byte, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, err := fmt.Fprintf(f.requests, "%s %d\n%s", format, len(sql), sql); err != nil {
		return "", nil, err
	}
	var length int
	if _, err := fmt.Fscanln(f.answers, &status, &length); err != nil {
		return "", nil, err
	}
	body = make([]byte, length)
	_, err = io.ReadFull(f.answers, body)
	return status, body, err
}
