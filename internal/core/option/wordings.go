package option

import "strings"

// goNames gives the Go API's name for each option that it has.
var goNames = map[string]string{
	At:                "Options.AtPeak",
	Event:             "Options.Event",
	Period:            "Options.Period",
	SampleProbability: "Options.SampleProbability",
	Type:              "Options.Type",

	Children:  "Selection.Children",
	IDMatch:   "Selection.IDMatch",
	Last:      "Selection.Last",
	Match:     "Selection.Match",
	QueryHash: "Selection.QueryHashes",
	Replica:   "Selection.Replicas",
	Since:     "Selection.Since",
	Thread:    "Selection.Threads",
	Until:     "Selection.Until",

	Binary:      "offline.Resolver.Binaries",
	BuildID:     "offline.Resolver.BuildID",
	Force:       "offline.Resolver.Force",
	LoadAddress: "offline.Resolver.LoadAddress",

	Cluster:    "cluster.Options.Cluster",
	Table:      "cluster.Options.Table",
	Input:      "dump.Files",
	InputShort: "dump.Files",

	DSN:      "the DSN",
	Host:     "the DSN's host",
	Port:     "the DSN's port",
	User:     "the DSN's user",
	Password: "the DSN's password",
	Secure:   "the DSN's secure=true",
	Timeout:  "the DSN's read_timeout",

	AcceptInvalidCertificate: "the DSN's skip_verify=true",
	ConnectTimeout:           "the DSN's dial_timeout",
}

// goPhrases rewords an option together with a value that the Go API writes in another way.
var goPhrases = strings.NewReplacer(
	At+" peak", "Options.AtPeak",
	Cluster+" ''", "an empty cluster.Options.Cluster",
)

// GoAPI is the wording that the public packages share. It names their struct fields.
// An option that they lack is named as the command's flag.
var GoAPI Wording = func(message string) string {
	return Replace(goPhrases.Replace(message), func(name string) string {
		if field, ok := goNames[Named(name)]; ok {
			return field
		}
		return "chtrace's " + AsFlags(Named(name))
	})
}

// AsFlags is the wording of the command line. A message that quotes a chtrace
// command applies it to that command, which reads the same in every front end.
var AsFlags Wording = func(message string) string {
	return Replace(message, func(name string) string {
		dashes := min(len(name), 2) // a one-letter name takes one
		return strings.Repeat("-", dashes) + name
	})
}
