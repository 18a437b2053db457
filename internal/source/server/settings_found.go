package server

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/chtrace/chtrace/chtrace"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/source/conn"
)

// settingValues maps the names of settings to their values, as system.settings prints them.
type settingValues map[string]string

// number returns the value of a limit, or 0 if it has none.
func (v settingValues) number(name string) float64 {
	n, _ := strconv.ParseFloat(v[name], 64)
	return n
}

// differs reports whether a setting is known to have another value than its neutral one.
func (v settingValues) differs(s *resultSetting) bool {
	value, known := v[s.name]
	return known && value != fmt.Sprint(s.neutral)
}

// show returns "name = value". A filter's text is left out, since it may be long or private.
func (v settingValues) show(name string) string {
	if strings.HasPrefix(name, "additional_") {
		return name
	}
	return name + " = " + v[name]
}

// showLimits returns those of a setting's limits that are set.
func (v settingValues) showLimits(s *resultSetting) []string {
	var shown []string
	for _, l := range s.limits {
		if l.name != s.name && v.number(l.name) > 0 {
			shown = append(shown, v.show(l.name))
		}
	}
	return shown
}

// A foundSetting is a result setting that a profile has changed.
type foundSetting struct {
	*resultSetting
	// values holds all that is known of that profile, and so the setting's limits too.
	values settingValues
	// onReplica says that the profile is that of the user whom the cluster's own connections log in as.
	onReplica bool
}

// String says what the setting does, such as "read_overflow_mode = break stops reading at max_rows_to_read = 10".
func (f foundSetting) String() string {
	text := f.values.show(f.name) + " " + f.effect
	if limits := f.values.showLimits(f.resultSetting); len(limits) > 0 {
		text += " at " + strings.Join(limits, " or ")
	}
	return text
}

// obstacle says what the setting does, and why chtrace does not override it.
func (f foundSetting) obstacle() string {
	if f.onReplica {
		return fmt.Sprintf("%s, and the cluster's own connections may not change it", f)
	}
	return fmt.Sprintf("%s, and this user may not change it", f)
}

// fix says how an administrator gets rid of the setting.
func (f foundSetting) fix() string {
	neutral := fmt.Sprint(f.neutral)
	if text, isText := f.neutral.(string); isText {
		neutral = conn.Quote(text)
	}
	whose := "the user's profile, and leave it out of the DSN"
	if f.onReplica {
		whose = "the profile of the user that <remote_servers> logs in as"
	}
	return fmt.Sprintf("Set %s = %s in %s", f.name, neutral, whose)
}

// remedy returns what is done about the setting while it cannot be changed.
func (f foundSetting) remedy() remedy {
	// A replica hides the limits of results from the statement that asks for them.
	if f.onReplica && f.name == "result_overflow_mode" {
		return notifyAlways
	}
	return f.ifFixed
}

// isIdle reports whether the setting does nothing, because none of its limits is set.
func (f foundSetting) isIdle() bool {
	return f.neutral == throw && f.remedy() == measure && f.values.showLimits(f.resultSetting) == nil
}

// reach compares a statement with the setting's limits. If it may have reached one,
// known says whether that was seen, or whether there are no figures to rule it out.
func (f foundSetting) reach(a *answer) (reached, known bool) {
	for _, l := range f.limits {
		if most := f.values.number(l.name); most > 0 && l.used(a) >= most {
			return true, !math.IsInf(l.used(a), 1)
		}
	}
	return false, false
}

// cutError returns the error for an answer that the setting may have changed.
func (f foundSetting) cutError(reached bool) *SettingError {
	if reached {
		return &SettingError{
			Cause: fmt.Sprintf("rows may be missing: %s. The read reached that limit", f.obstacle()),
			Fix:   f.fix() + ", or select fewer rows",
			cut:   true,
		}
	}
	return &SettingError{
		Cause: fmt.Sprintf("rows may be missing: %s. Nothing shows whether the answer is whole", f.obstacle()),
		Fix:   f.fix(),
		cut:   true,
	}
}

var filteredTable = regexp.MustCompile(`[{,]\s*'((?:[^'\\]|\\.)*)'\s*:`)

// filtersLogs reports whether a value of additional_table_filters names a table that may be read.
// Those are the system tables, and the copy of the log if one is named.
func filtersLogs(filters, currentDatabase, copyOfLog string) bool {
	for _, match := range filteredTable.FindAllStringSubmatch(filters, -1) {
		database, table, qualified := strings.Cut(match[1], ".")
		if !qualified {
			database, table = currentDatabase, match[1]
		}
		isCopy := copyOfLog != "" && strings.HasPrefix(table, copyOfLog)
		if isCopy || database == "system" || database == "_table_function" {
			return true
		}
	}
	return false
}

// A SettingError says that a setting stopped a statement, or may have changed its answer.
// It wraps no [conn.ServerError], so that nobody takes it for a missing grant or a lost replica.
type SettingError struct {
	// Cause names the setting, and Fix says what to do about it.
	Cause, Fix string
	// cut says that the statement ended normally, and that the rows it gave were passed on.
	cut bool
	// limitCode is the server's error code if it stopped the statement at a limit, and otherwise 0.
	limitCode int
}

func (e *SettingError) Error() string { return e.Cause + ". " + e.Fix }

// ShorterReadMayFit reports whether a read of fewer rows may stay below the limit.
func (e *SettingError) ShorterReadMayFit() bool { return e.limitCode != 0 }

func (e *SettingError) notice() chtrace.Notice {
	return notice.New(notice.SettingCut, "%s%s.", strings.ToUpper(e.Cause[:1]), e.Error()[1:])
}

func isSettingError(err error) bool {
	_, is := errors.AsType[*SettingError](err)
	return is
}

// declined reports whether the server refused a statement or a setting stopped it. An optional step can then be left out.
func declined(err error) bool { return conn.Refused(err) || isSettingError(err) }

// ranOutOfTime reports whether a check of the replicas reached its own time limit, or the user's.
func ranOutOfTime(err error) bool {
	e, isSetting := errors.AsType[*SettingError](err)
	return isSetting && e.limitCode == conn.Timeout || errors.Is(err, errCheckTimedOut)
}
