package rows

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
)

// What the client and the server print beside the rows.
var (
	chatter  = regexp.MustCompile("^(" + `\d+ rows? in set\b|Peak memory usage: |Query id: |Elapsed: |Ok\.$|Bye\.$|\S+ :\)( |$)|:\)|[,;\s]+$|` + "```)")
	abridged = regexp.MustCompile(`^Showed (first )?\d+`)
	// An error's text may also follow half a row, without a line break.
	errorText  = regexp.MustCompile(`Code: \d+[.,] .{0,40}?Exception: `)
	errorStart = regexp.MustCompile(`^(Code: \d+[.,] |(std::exception|Poco::Exception)\. Code: |DB::\w*Exception: )`)
	errorTitle = regexp.MustCompile(`^(__exception__$|Received exception\b|Exception on client:|Error on processing query)`)
)

var errServer = errors.New("the export failed with a server error, so rows are missing")

func serverError(text []byte) error {
	return fmt.Errorf("%w: %q", errServer, text[:min(len(text), 300)])
}

// aside reports whether the current line is the client's talk, and fails if it
// says that the export went wrong. It is for lines that cannot be rows.
func aside(in *lines, line []byte) (bool, error) {
	line = bytes.TrimSpace(line[:min(len(line), 4096)])
	switch {
	case errorStart.Match(line):
		return false, serverError(line)
	case errorTitle.Match(line):
		in.at = in.number
		title := bytes.Clone(line)
		for range 3 {
			if next, err := in.next(); err == nil && errorStart.Match(next) {
				return false, serverError(next)
			}
		}
		return false, serverError(title)
	case abridged.Match(line):
		return false, Cut(fmt.Errorf("the client left out rows, and says %s", Excerpt(line)))
	}
	return chatter.Match(line), nil
}

// blameServer replaces the cause of a bad row with the server's error, where that broke the row off.
func blameServer(in *lines, cause error) error {
	if errors.Is(cause, errServer) {
		return cause
	}
	line := in.current
	if at := errorText.FindIndex(line); at != nil {
		return serverError(line[at[0]:])
	}
	if next, err := in.next(); err == nil {
		if _, err := aside(in, next); errors.Is(err, errServer) {
			return err
		}
	}
	return cause
}
