package cli

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chtrace/chtrace/internal/source/conn"
	"github.com/chtrace/chtrace/internal/testkit/testcluster"
)

// An xrayProxy stands in for XRay, which the engine lacks. It notes each SYSTEM
// INSTRUMENT and turns it into a change of real tables; the engine answers everything.
//
// It follows ClickHouse's source: ADD takes one form of name, which the engine's own parser reads,
// and system.symbols gives all functions of a name the id of the only one that ADD can patch.
type xrayProxy struct {
	url  string
	mu   sync.Mutex
	sent []string
}

// An addSyntax matches the ADD of some servers, and gives the name as an SQL expression.
type addSyntax struct {
	statement *regexp.Regexp
	name      string
}

var (
	addWithLiteral = addSyntax{regexp.MustCompile(`^SYSTEM INSTRUMENT ADD ('.*') PROFILE$`), "$1"}
	// addWithIdentifier is the syntax of 25.12.
	addWithIdentifier = addSyntax{regexp.MustCompile("^SYSTEM INSTRUMENT ADD (`.*`) PROFILE$"),
		"(SELECT JSONExtractKeys(formatRow('JSONEachRow', *))[1] FROM (SELECT 1 AS $1))"}
	xrayRemove = regexp.MustCompile(`^SYSTEM INSTRUMENT REMOVE (\d+)$`)
)

// oddSymbol has every character that could end a quoted name.
const oddSymbol = "odd('`\\` PROFILE; -- {a:b}.\\"

// startXRayProxy leaves a statement that holds the refused text as it is, so that the engine rejects it.
// Point 5 is someone else's.
func startXRayProxy(t *testing.T, n *testcluster.Node, add addSyntax, refused string) *xrayProxy {
	n.Exec(t, `CREATE OR REPLACE TABLE xray_symbols ENGINE = Memory AS
		SELECT * FROM values('symbol_demangled Nullable(String), function_id Nullable(Int32), address_begin UInt64',
		('DB::read(int)', 1, 10), ('DB::read(int)', 1, 10), ('DB::read(int)::{lambda()#1}::''op''()', 2, 20), ('DB::readShared()', 3, 30),
		(NULL, NULL, 40), ('DB::write()', 4, 50), ('std::call<DB::read(int)::Small>()', 5, 60), ('Pool<a<b>>::drain()', 6, 70),
		('Part::~Part()', 7, 80), ('Part::~Part()', 7, 90), (`+conn.Quote(oddSymbol)+`, 8, 100))`)
	n.Exec(t, `CREATE OR REPLACE TABLE xray_points ENGINE = Memory AS SELECT * FROM values('id UInt32, function_id Int32, function_name String, handler String',
		(5, 3, 'readShared', 'profile'), (4, 1, 'read', 'log'))`)
	p := &xrayProxy{}
	p.url = startRewritingProxy(t, n, func(sql string, _ url.Values) string {
		if statement, ok := strings.CutPrefix(sql, "SYSTEM INSTRUMENT "); ok {
			p.mu.Lock()
			p.sent = append(p.sent, statement)
			p.mu.Unlock()
		}
		if refused != "" && strings.Contains(sql, refused) {
			return sql
		}
		sql = add.statement.ReplaceAllString(sql, "INSERT INTO xray_points SELECT (SELECT max(id) + 1 FROM xray_points), function_id, symbol_demangled, 'profile' "+
			"FROM xray_symbols WHERE symbol_demangled = "+add.name+" LIMIT 1")
		sql = xrayRemove.ReplaceAllString(sql, "ALTER TABLE xray_points DELETE WHERE id = $1 SETTINGS mutations_sync = 1")
		return strings.NewReplacer("system.symbols", "xray_symbols", "system.instrumentation", "xray_points").Replace(sql)
	})
	return p
}

// startRewritingProxy returns the URL of a proxy to a node's HTTP port, which lets a function change each statement and its URL parameters.
func startRewritingProxy(t *testing.T, n *testcluster.Node, rewrite func(sql string, params url.Values) string) string {
	target, err := url.Parse(n.HTTPDSN())
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(&httputil.ReverseProxy{ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			body, _ := io.ReadAll(r.In.Body)
			params := r.Out.URL.Query()
			sql := rewrite(string(body), params)
			r.Out.URL.RawQuery = params.Encode()
			r.Out.Body, r.Out.ContentLength = io.NopCloser(strings.NewReader(sql)), int64(len(sql))
		}})
	t.Cleanup(server.Close)
	return server.URL
}

func (p *xrayProxy) expect(t *testing.T, n *testcluster.Node, left string, want ...string) {
	t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if got := n.Query(t, "SELECT arraySort(groupArray(id)) FROM xray_points"); got != left+"\n" || !slices.Equal(p.sent, want) {
		t.Errorf("points %s after %q, want %s after %q", got, p.sent, left, want)
	}
}

func TestRecordInstruments(t *testing.T) {
	t.Parallel()
	n := borrowNode(t)
	const addRead, addLambda = "ADD 'DB::read(int)' PROFILE", `ADD 'DB::read(int)::{lambda()#1}::\'op\'()' PROFILE`
	const addOldLambda = "ADD `DB::read(int)::{lambda()#1}::\\'op\\'()` PROFILE"
	both := []string{addRead, addLambda, "REMOVE 6", "REMOVE 7"}
	for name, c := range map[string]struct {
		add        addSyntax
		refused    string
		args       []string
		status     int
		said, sent []string
		left       string
		notRun     bool
	}{
		"adds each match once and removes only its own": {args: []string{"--instrument", "read", "--instrument", "DB::read(", "SELECT 1"},
			said: []string{"matches 3 functions", "DB::readShared() already has", "server-wide", "no timeline"}, sent: both, left: "[4,5]"},
		"25.12 gets names in backquotes": {add: addWithIdentifier, args: []string{"--instrument", "DB::read(", "--instrument", "odd", "SELECT 1"}, left: "[4,5]",
			sent: []string{addRead, "ADD `DB::read(int)` PROFILE", addOldLambda, "ADD `odd(\\'\\`\\\\\\` PROFILE; -- {a:b}.\\\\` PROFILE", "REMOVE 6", "REMOVE 7", "REMOVE 8"}},
		"says that one function of a name is timed": {args: []string{"--instrument", "~Part", "--instrument", "drain", "--instrument", "odd", "--strict", "SELECT 1"}, status: failed,
			said: []string{"several of: Part::~Part(). Calls", "missing (calls-not-timed)"}, left: "[4,5]",
			sent: []string{"ADD 'Part::~Part()' PROFILE", "ADD 'Pool<a<b>>::drain()' PROFILE", "ADD " + conn.Quote(oddSymbol) + " PROFILE", "REMOVE 6", "REMOVE 7", "REMOVE 8"}},
		"an exact name wins":       {args: []string{"--instrument", "DB::read(int)", "--strict", "SELECT 1"}, sent: []string{addRead, "REMOVE 6"}, left: "[4,5]"},
		"removes after a failure":  {args: []string{"--instrument", "read", "SELECT throwIf(1)"}, status: failed, sent: both, left: "[4,5]"},
		"refuses too many matches": {args: []string{"--instrument", "DB::", "--max-functions", "2", "SELECT 1"}, status: failed, said: []string{"--max-functions 4"}, left: "[4,5]", notRun: true},
		"refuses no match":         {args: []string{"--instrument", "write", "--instrument", "Small", "SELECT 1"}, status: failed, said: []string{`has "Small"`}, left: "[4,5]", notRun: true},
		"removes after a refused ADD": {refused: "lambda", args: []string{"--instrument", "read", "SELECT 1"}, status: failed,
			said: []string{"has no SYSTEM INSTRUMENT"}, sent: []string{addRead, addLambda, addOldLambda, "REMOVE 6"}, left: "[4,5]", notRun: true},
		"says how to remove by hand": {refused: "REMOVE 6", args: []string{"--instrument", "read", "SELECT 1"}, status: failed,
			said: []string{"  SYSTEM INSTRUMENT REMOVE 6;\n", "Wrote"}, sent: both, left: "[4,5,6]"},
	} {
		t.Run(name, func(t *testing.T) {
			p, r := startXRayProxy(t, n, cmp.Or(c.add, addWithLiteral), c.refused), newRecording(t, n)
			expectRecorded(t, runChtrace(t, r.args(p.url, c.args...)...), c.status, c.said...)
			p.expect(t, n, c.left, c.sent...)
			if ran := r.logged(t, n, "query"); (ran == "") != c.notRun {
				t.Errorf("ran %q", ran)
			}
		})
	}
	t.Run("removes on Ctrl-C", func(t *testing.T) {
		p, r := startXRayProxy(t, n, addWithLiteral, ""), newRecording(t, n)
		expectRecorded(t, interruptRecord(t, n, r, r.args(p.url, "--instrument", "read")), failed, "Removed 2 XRay points")
		p.expect(t, n, "[4,5]", both...)
	})
	t.Run("saves a timeline of the calls", func(t *testing.T) {
		p, r := startXRayProxy(t, n, addWithLiteral, ""), newRecording(t, n)
		n.Exec(t, `INSERT INTO system.trace_log (hostname, event_date, event_time, timestamp_ns, revision, trace_type, thread_id, query_id, trace, symbols, lines,
			function_name, handler, entry_type, duration_nanoseconds)
			SELECT hostName(), today(), now(), toUnixTimestamp(now()) * 1000000000 + number * 5000, revision(), 'Instrumentation', 1, `+conn.Quote(r.id)+`, [1000], ['main'], [''],
			'DB::write()', 'profile', if(number = 1, 'Exit', 'Entry'), if(number = 1, 5000, NULL) FROM numbers(2)`)
		mustRun(t, r.args(p.url, "--instrument", "write", "SELECT 1")...)
		if calls, err := os.ReadFile(r.base + ".json"); !strings.Contains(string(calls), "DB::write") {
			t.Errorf("timeline %s (%v)", calls, err)
		}
	})
	t.Run("a server without XRay", func(t *testing.T) {
		r := newRecording(t, n)
		expectRecorded(t, runChtrace(t, r.args(n.DSN(), "--instrument", "read", "SELECT 1")...), failed, "has no SYSTEM INSTRUMENT", "was not run")
	})
}
