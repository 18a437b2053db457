package server

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/chtrace/chtrace/internal/source/conn"
)

// These statements are themselves subject to the settings that they ask for. So each is
// one that few settings affect, and overrides those that the statements before it found.

type settingsArgs struct {
	Names       []string `param:"setting_names"`
	OnlyChanged bool
}

type settingRow struct {
	Node  uint64 `column:"node"`
	Name  string `column:"name"`
	Value string `column:"value"`
	Fixed uint8  `column:"fixed"`
}

// newGuard reads the user's result settings, and returns the guard that overrides them.
// The caller sends its first statement with [guard.negotiate], and then calls [guard.settle].
func newGuard(ctx context.Context, c connection) (*guard, error) {
	g := &guard{connection: c, pinned: conn.Settings{}, own: settingValues{}}
	if err := g.readPaging(ctx); err != nil {
		return nil, err
	}
	return g, g.readSettings(ctx)
}

// negotiate runs a statement, and gives up each override that the server refuses. It changes the guard.
func (g *guard) negotiate(ctx context.Context, s conn.Statement, dest []any, row func() error) error {
	for {
		err := g.connection.Query(ctx, g.prepare(s), dest, row)
		refused := g.refusedOverride(err)
		if refused == "" {
			return err
		}
		delete(g.pinned, refused)
		// The server accepts a value that changes nothing, so this one differs.
		g.noteChanged(refused)
	}
}

// noteChanged records that a setting is not neutral. Unless its value has been read, the usual other one stands in.
func (g *guard) noteChanged(name string) {
	switch s := findSetting(name); {
	case g.own.differs(s):
	case s.neutral == throw:
		g.own[name] = "break"
	default:
		g.own[name] = "1"
	}
}

// override makes later statements set a setting's neutral value.
func (g *guard) override(name string) { g.pinned[name] = findSetting(name).neutral }

func findSetting(name string) *resultSetting {
	return &resultSettings[slices.IndexFunc(resultSettings, func(s resultSetting) bool { return s.name == name })]
}

var pagingStep = regexp.MustCompile(`\b(Limit|Offset) (\d+)$`)

// readPaging reads limit and offset from a query plan. Neither applies to the plan's own lines.
func (g *guard) readPaging(ctx context.Context) error {
	g.own["limit"] = "0"
	g.own["offset"] = "0"
	var line string
	read := func() error {
		return g.negotiate(ctx, plain("settings_paging"), []any{&line}, func() error {
			if match := pagingStep.FindStringSubmatch(line); match != nil && match[2] != "0" {
				g.own[strings.ToLower(match[1])] = match[2]
			}
			return nil
		})
	}
	err := read()
	if conn.Refused(err) {
		err = g.tryWithout(err, read, "additional_result_filter", "additional_table_filters")
	}
	g.override("limit")
	g.override("offset")
	return g.explainStart(err)
}

// tryWithout overrides one suspect after the other, until a read that has failed succeeds.
func (g *guard) tryWithout(failure error, read func() error, suspects ...string) error {
	for _, name := range suspects {
		if _, tried := g.pinned[name]; tried || g.own.differs(findSetting(name)) {
			continue
		}
		g.override(name)
		err := read()
		if err == nil {
			g.noteChanged(name)
			return nil
		}
		if _, accepted := g.pinned[name]; !accepted {
			continue
		}
		if !conn.Refused(err) && err != errSettingsHidden {
			return err
		}
		failure = err
	}
	return failure
}

var errSettingsHidden = &SettingError{
	Cause: "system.settings did not list the settings that can change a result",
	Fix:   "Check the user's profile and row policies",
}

// readSettings reads the other result settings, and overrides all that the server has and the user may set.
func (g *guard) readSettings(ctx context.Context) error {
	var rows map[string]settingRow
	read := func() error {
		rows = map[string]settingRow{}
		var row settingRow
		s := conn.Bind("settings", settingsArgs{Names: settingNames()})
		err := g.negotiate(ctx, s, []any{conn.ByName{Row: &row}}, func() error {
			// Extremes repeat two of the names at the end.
			if _, repeated := rows[row.Name]; !repeated {
				rows[row.Name] = row
			}
			return nil
		})
		if err == nil && !sawEverySetting(rows) {
			return errSettingsHidden
		}
		return err
	}
	err := read()
	if conn.HasCode(err, queryCacheRefusals...) {
		err = g.tryWithout(err, read, "use_query_cache")
	}
	if conn.Refused(err) || err == errSettingsHidden {
		err = g.tryWithout(err, read, "timeout_overflow_mode", "additional_result_filter", "additional_table_filters")
	}
	if err != nil {
		return g.explainStart(err)
	}
	for name, row := range rows {
		// The row shows neither what an override has replaced, nor limit and offset.
		_, known := g.own[name]
		if !known || g.pinned[name] == nil && name != "limit" && name != "offset" {
			g.own[name] = row.Value
		}
	}
	for i := range resultSettings {
		s := &resultSettings[i]
		row, exists := rows[s.name]
		if exists && (row.Fixed == 0 || !g.own.differs(s)) {
			g.override(s.name)
		}
	}
	return nil
}

// newerSettings are those that some supported servers lack.
var newerSettings = []string{"use_query_cache", "timeout_overflow_mode_leaf", "max_execution_time_leaf"}

// sawEverySetting reports whether no setting or filter has hidden a row of settings.sql.
func sawEverySetting(rows map[string]settingRow) bool {
	for _, name := range settingNames() {
		if _, seen := rows[name]; !seen && !slices.Contains(newerSettings, name) {
			return false
		}
	}
	return true
}

// explainStart blames the failure of one of the first statements on the settings that could not be overridden.
func (g *guard) explainStart(err error) error {
	if !conn.Refused(err) && err != errSettingsHidden {
		return err
	}
	if named := g.explain(err); named != err {
		return named
	}
	var obstacles, fixes []string
	for _, f := range g.findFixed(g.own, false) {
		obstacles = append(obstacles, f.obstacle())
		fixes = append(fixes, f.fix())
	}
	if obstacles == nil {
		return err
	}
	return &SettingError{Cause: "nothing can be read: " + strings.Join(obstacles, "; "), Fix: strings.Join(fixes, ". ")}
}

// findFixed returns the settings of a profile that are in effect in spite of the overrides.
func (g *guard) findFixed(values settingValues, onReplica bool) []foundSetting {
	var fixed []foundSetting
	for i := range resultSettings {
		f := foundSetting{resultSetting: &resultSettings[i], values: values, onReplica: onReplica}
		// A replica reports the values that it is left with.
		_, overridden := g.pinned[f.name]
		if values.differs(f.resultSetting) && (onReplica || !overridden) {
			fixed = append(fixed, f)
		}
	}
	return fixed
}

// settle records the settings of a profile that remain in effect. It fails if one of them leaves nothing to read.
func (g *guard) settle(s *session, values settingValues, onReplica bool) error {
	var copyOfLog string
	if s.readsCopy() {
		_, copyOfLog = s.traceTable()
	}
	for _, f := range g.findFixed(values, onReplica) {
		// A replica also reports the settings that the connected server passed on to it.
		isKnown := slices.ContainsFunc(g.fixed, func(known foundSetting) bool { return known.String() == f.String() })
		switch {
		case f.remedy() == refuse:
			return &SettingError{Cause: "nothing can be read: " + f.obstacle(), Fix: f.fix()}
		case isKnown || f.isIdle():
		case onReplica && f.remedy() == evade: // only the connected server heeds these
		case onReplica && f.name == "result_overflow_mode" && g.keeps(f.name): // passed on, without its limits
		case f.name == "additional_table_filters" && !filtersLogs(values[f.name], s.database, copyOfLog):
		default:
			g.fixed = append(g.fixed, f)
		}
	}
	return nil
}

// checkReplicaSettings reads the result settings that the replicas of a new topology are left with.
// They start from the profile of the user that the cluster logs in as, who may be unable to take the overrides.
func (t *topology) checkReplicaSettings(ctx context.Context) error {
	profiles := map[uint64]settingValues{}
	takesOverrides := map[uint64]bool{}
	var row settingRow
	s := conn.Bind("settings", settingsArgs{Names: settingNames(), OnlyChanged: true})
	send := func(ctx context.Context, each func() error) error {
		return t.conn.Query(ctx, t.replicas.onEveryNode(s, false), []any{conn.ByName{Row: &row}}, each)
	}
	store := func() error {
		if profiles[row.Node] == nil {
			profiles[row.Node] = settingValues{}
		}
		profiles[row.Node][row.Name] = row.Value
		if row.Name == "limit" && row.Fixed == 0 {
			takesOverrides[row.Node] = true
		}
		return nil
	}
	if err := t.unlessStalled(ctx, t.replicas, store, send); err != nil {
		return err
	}
	// A replica that seems dead may only have an offset that hid its one row.
	seemsDead := len(t.replicas.nodes)+len(t.replicas.duplicates) < int(t.replicas.size) && t.replicas.only == nil
	if len(takesOverrides) < len(t.replicas.nodes) || seemsDead {
		if err := t.readReplicaPaging(ctx, profiles); err != nil {
			return err
		}
	}

	session := *t.session
	g := *t.guard
	g.fixed = slices.Clone(g.fixed)
	for _, hash := range slices.Sorted(maps.Keys(profiles)) {
		g.replicas = append(g.replicas, profiles[hash])
		if err := g.settle(&session, profiles[hash], true); err != nil {
			return err
		}
	}
	session.guard = &g
	session.conn = &g
	t.session = &session
	return nil
}

// probeRows is the number of rows with which a replica's limit is measured. A higher limit goes unseen.
const probeRows = 1 << 20

type replicaPagingArgs struct{ Statement string }

type replicaPagingRow struct {
	Node     uint64 `column:"node"`
	Rows     uint64 `column:"row_count"`
	HasFirst uint8  `column:"has_first"`
}

// readReplicaPaging adds the limit and the offset of each replica to its profile.
func (t *topology) readReplicaPaging(ctx context.Context, profiles map[uint64]settingValues) error {
	s := t.replicas.onEveryNode(conn.Render("settings_rows", nil, conn.Params{"probe_rows": probeRows}), false)
	s.SQL = conn.Bind("settings_replica_paging", replicaPagingArgs{Statement: s.SQL}).SQL
	s.Name = "settings_replica_paging"
	var row replicaPagingRow
	// This statement is meant to reach a limit, so it bypasses the guard's check.
	send := func(ctx context.Context, each func() error) error {
		return t.guard.connection.Query(ctx, t.guard.prepare(s), []any{conn.ByName{Row: &row}}, each)
	}
	store := func() error {
		if profiles[row.Node] == nil {
			profiles[row.Node] = settingValues{}
		}
		switch {
		case row.HasFirst == 0:
			profiles[row.Node]["offset"] = strconv.FormatUint(probeRows-min(row.Rows, probeRows), 10)
		case row.Rows < probeRows:
			profiles[row.Node]["limit"] = strconv.FormatUint(row.Rows, 10)
		}
		return nil
	}
	err := t.unlessStalled(ctx, t.replicas, store, send)
	// A replica that refuses so many rows would refuse any result that a higher limit could cut.
	if conn.HasCode(err, limitsExceeded...) {
		return nil
	}
	return err
}
