package conn

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/chtrace/chtrace/internal/core/progress"
)

// A long message keeps this many characters of its start and of its end.
const (
	keptHead = 350
	keptTail = 150
)

var (
	// stackTrace matches a trace that is a part of a message, as one from a replica or over HTTP can be.
	stackTrace = regexp.MustCompile(`(?s)[.,]?\s*Stack trace(?: \(when copying[^)]*\))?:.*`)
	// quotedQuery matches the words after which a message quotes the statement.
	quotedQuery = regexp.MustCompile(`(?i)[.,:]?\s+\(?(?:in scope|in query|while processing(?: query)?):? `)
	// afterQuery matches what names the cause in the text behind a quoted statement.
	afterQuery = regexp.MustCompile(`(?i:maybe you meant): (?:\[[^\]]*\]|'[^']*')|\([A-Z_]{4,}\)(?: \(version |$)`)
)

// shorten drops the stack trace from a server's message. If the rest is still long,
// it drops the statement that the message quotes, and then the middle.
func shorten(message string) string {
	message = stackTrace.ReplaceAllString(message, "")
	if len(message) <= keptHead+keptTail {
		return message
	}
	if at := quotedQuery.FindStringIndex(message); at != nil {
		causes := afterQuery.FindAllString(message[at[1]:], 2)
		message = message[:at[0]] + "."
		for _, cause := range causes {
			message += " " + strings.TrimSuffix(cause, " (version ")
		}
	}
	if text := []rune(message); len(text) > keptHead+keptTail {
		return string(text[:keptHead]) + " … " + string(text[len(text)-keptTail:])
	}
	return message
}

// logException gives the context's log all that the server said of a failure, and the SQL unless it is empty.
func (c *Conn) logException(ctx context.Context, err error, sql string) {
	tell := progress.LogFrom(ctx).Detail
	e, ok := errors.AsType[*clickhouse.Exception](err)
	// A refused login quotes the user's name, into which a password can slip.
	if tell == nil || !ok || refusesLogin(e) {
		return
	}
	text := strings.TrimSpace(fmt.Sprintf("%s answered with error %d: %s\n%s", c.Address(), e.Code, e.Message, e.StackTrace))
	if sql != "" {
		text += "\nThe statement was:\n" + sql
	}
	tell(c.hidePasswords(text))
}

// hidePasswords replaces the server's and the proxy's password in a text, also where they are quoted for SQL.
func (c *Conn) hidePasswords(text string) string {
	passwords := []string{c.options.Auth.Password}
	if proxy := c.options.HTTPProxyURL; proxy != nil {
		password, _ := proxy.User.Password()
		passwords = append(passwords, password)
	}
	for _, password := range passwords {
		if password != "" {
			const hidden = "[HIDDEN]"
			text = strings.NewReplacer(
				Quote(password), "'"+hidden+"'",
				password, hidden,
				strings.ReplaceAll(password, "'", "''"), hidden,
			).Replace(text)
		}
	}
	return text
}
