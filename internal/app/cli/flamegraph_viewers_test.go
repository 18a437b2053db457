//go:build viewers

package cli

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"testing"

	"github.com/chtrace/chtrace/internal/testkit/viewers"
)

func TestViewerTheFlamePageHasTheFoldedStacksOfEachType(t *testing.T) {
	const foldTree = `{
		const stacks = {};
		const walk = (frame, path) => {
			const self = sum(tree.weights, tree.own(frame));
			if (self) stacks[path.join(';')] = self;
			for (const child of tree.children(frame)) walk(child, [...path, child.name]);
		};
		walk(tree.root, []);
		JSON.stringify(stacks);
	}`
	path := filepath.Join(t.TempDir(), "page.html")
	mustRun(t, "flamegraph", "-i", workloadDump, "-o", path)
	types, steps := []string{"Real", "Memory", "MemorySample", "CPU"}, []viewers.Step{}
	for _, name := range types {
		steps = append(steps, viewers.Step{Click: "#types :text-is('" + name + "')", Eval: foldTree})
	}
	for i, seen := range viewers.Page(t, path, steps...) {
		var got map[string]int64
		err := json.Unmarshal([]byte(seen.Text), &got)
		if want := folded(t, "-i", workloadDump, "--type", types[i]); err != nil || len(want) == 0 || !maps.Equal(got, want) {
			t.Errorf("%s: the page's %d stacks differ from the %d folded ones (%v)", types[i], len(got), len(want), err)
		}
	}
}
