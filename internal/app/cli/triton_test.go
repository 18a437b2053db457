package cli

import (
	"strings"
	"testing"
)

func TestTritonFilesOnTheCommandLine(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	const open = `[{"id":1,"model_name":"m","model_version":2},{"id":1,"timestamps":[` +
		`{"name":"GRPC_WAITREAD_START","ns":1},{"name":"GRPC_WAITREAD_END","ns":1000},{"name":"REQUEST_START","ns":2000},` +
		`{"name":"QUEUE_START","ns":2100},{"name":"COMPUTE_START","ns":2200},{"name":"COMPUTE_INPUT_END","ns":2300},` +
		`{"name":"COMPUTE_OUTPUT_START","ns":2400},{"name":"COMPUTE_END","ns":2500},{"name":"REQUEST_END","ns":3000},` +
		`{"name":"GRPC_SEND_START","ns":4000},{"name":"GRPC_SEND_END","ns":4500}]}`
	sh.saveFile("t.json.0", open+"]")
	sh.saveFile("t.json.1", open)
	const figures = "Summary for m (2): trace count = 1\nGRPC infer request (avg): 3.5us\n\tSend (avg): 0.5us\n\n" +
		"\tHandler (avg): 1.0us\n\t\tOverhead (avg): 0.6us\n\t\tQueue (avg): 0.1us\n\t\tCompute (avg): 0.3us\n" +
		"\t\t\tInput (avg): 0.1us\n\t\t\tInfer (avg): 0.1us\n\t\t\tOutput (avg): 0.1us\n"
	for _, c := range []struct {
		name, args, stdout, stderr string
		status                     int
	}{
		{"each file is summarized apart", "summary --format triton -i t.json.0 -i t.json.1",
			"File: " + sh.Path("t.json.0") + "\n" + figures + "File: " + sh.Path("t.json.1") + "\n" + figures, "not closed", 0},
		{"an open array fails under --strict", "summary --format triton --strict -i t.json.1", "", "not closed", 1},
		{"numbered files are pointed out", "summary -i t.json", "", "t.json.0 does", 1},
		{"profiles need stacks", "top -i t.json.0", "", "chtrace timeline", 1},
	} {
		got := sh.run(strings.Fields(c.args)...)
		if got.status != c.status || got.stdout != c.stdout || !strings.Contains(got.stderr, c.stderr) {
			t.Errorf("%s: status %d\n%s\n%s", c.name, got.status, got.stdout, got.stderr)
		}
	}
}
