package tracelog

import "testing"

func TestBackgroundWorkIsToldByItsID(t *testing.T) {
	t.Parallel()
	const u = "4dfe25b9-236d-44fd-9909-c57fda5770d0"
	for id, want := range map[string]Work{
		"":                                {Kind: NoQuery},
		u + "::202401_1_6_1":              {Merge, u},
		u + "::2024-a1_1_6_1":             {Merge, u},
		"db.t::20240101_20240131_1_6_1":   {Merge, "db.t"},
		"db.t::all_3_3_0_7":               {Mutation, "db.t"},
		u + "::all_1_6_2_7":               {MergeOrMutation, u},
		u + "::lambda":                    {TableTask, u},
		"BgSchPool::" + u:                 {Kind: "BgSchPool"},
		u:                                 {},
		"report::daily":                   {},
		"report::" + u:                    {},
		"billing.report::2024_01_31_last": {},
	} {
		if got, ok := Background(id); got != want || ok != (want != Work{}) {
			t.Errorf("%q: got %v, %v; want %v", id, got, ok, want)
		}
	}
}
