package retry

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// minSecretLength keeps a value such as 1 from being hidden, which would garble every message.
const minSecretLength = 4

// Redact hides the client's credentials in a text that came from the receiver.
func (c *Client) Redact(text string) string {
	for _, secret := range c.secrets {
		text = strings.ReplaceAll(text, secret, "***")
	}
	return text
}

// secretsOf lists the parts of a request that no message may show, even if the
// receiver quotes them. The longest comes first, since it may contain another.
func secretsOf(u *url.URL, h http.Header) []string {
	secrets := slices.Concat(urlSecrets(u), headerSecrets(h))
	secrets = slices.DeleteFunc(secrets, func(s string) bool { return len(s) < minSecretLength })
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	return secrets
}

// urlSecrets returns a URL's credentials and its query, each as sent and as decoded.
func urlSecrets(u *url.URL) []string {
	secrets := []string{u.RawQuery}
	for _, values := range u.Query() {
		secrets = append(secrets, values...)
	}
	if u.User != nil {
		user := u.User.Username()
		password, _ := u.User.Password()
		// A user without a password is a token.
		secrets = append(secrets, cmp.Or(password, user), BasicAuth(user, password))
	}
	return secrets
}

// headerSecrets returns the words in the headers' values, and the decoded password of basic authentication.
func headerSecrets(h http.Header) []string {
	var secrets []string
	request := http.Request{Header: h}
	if user, password, ok := request.BasicAuth(); ok {
		secrets = append(secrets, cmp.Or(password, user))
	}
	// A value may have parts, as a cookie does.
	isSeparator := func(r rune) bool { return strings.ContainsRune(` ,;="`, r) }
	for name, values := range h {
		if !strings.HasPrefix(name, "Content-") {
			secrets = append(secrets, strings.FieldsFunc(strings.Join(values, " "), isSeparator)...)
		}
	}
	return secrets
}
