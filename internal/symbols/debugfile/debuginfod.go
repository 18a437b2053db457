package debugfile

import (
	"bufio"
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/progress"
	"github.com/chtrace/chtrace/internal/symbols/cache"
)

const (
	// defaultMaxSilence is how long a server may send nothing. It may have to unpack a package first.
	defaultMaxSilence = 90 * time.Second
	maxDownloadTime   = time.Hour
)

var errNotOnServer = errors.New("not found")

// client connects within the default transport's 30 seconds, and only to hosts that the user named.
var client = &http.Client{
	Timeout: maxDownloadTime,
	CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
		if first := earlier[0].URL; next.URL.Host != first.Host || next.URL.Scheme != first.Scheme {
			return fmt.Errorf("it redirects to %s://%s, which you can add to DEBUGINFOD_URLS",
				next.URL.Scheme, next.URL.Host)
		}
		if len(earlier) > 5 {
			return errors.New("it redirects in a circle")
		}
		return nil
	},
}

// The kinds of file that a debuginfod server is asked for, as its URLs spell them.
const (
	kindDebugInfo  = "debuginfo"
	kindExecutable = "executable"
)

// A server is an entry of DEBUGINFOD_URLS.
type server struct {
	url string
	// position is its place among the variable's words, from 1.
	position int
	// wantsSignature says that it follows ima:enforcing.
	wantsSignature bool
}

// parseServers reads DEBUGINFOD_URLS. A word that begins with "ima:" is no server: it says whether
// the files of those after it need a signature. As in elfutils, an unknown policy changes nothing.
func parseServers(list string) []server {
	var servers []server
	enforcing := false
	for i, word := range strings.Fields(list) {
		switch policy, isPolicy := strings.CutPrefix(word, "ima:"); {
		case !isPolicy:
			servers = append(servers, server{url: word, position: i + 1, wantsSignature: enforcing})
		case policy == "enforcing":
			enforcing = true
		case policy == "ignore":
			enforcing = false
		}
	}
	return servers
}

// searchServers asks the servers of DEBUGINFOD_URLS for a build that lacks DWARF, once.
// A server that fails is a notice; the only error is the context's.
func (f *Finder) searchServers(ctx context.Context, b *Build) error {
	if b.askedServers || !searchable(b.ID) {
		return nil
	}
	servers := parseServers(f.Env.Get("DEBUGINFOD_URLS"))
	for i := 0; i < len(servers) && !b.hasDWARF(); i++ {
		if err := f.askServer(ctx, b, servers[i], kindDebugInfo); err != nil {
			return err
		}
	}
	// An executable still has a symbol table, which is better than nothing.
	for i := 0; i < len(servers) && len(b.files) == 0; i++ {
		if err := f.askServer(ctx, b, servers[i], kindExecutable); err != nil {
			return err
		}
	}
	b.askedServers = true
	return nil
}

// askServer asks one server for a file, unless it has failed in this search.
func (f *Finder) askServer(ctx context.Context, b *Build, s server, kind string) error {
	if slices.Contains(f.search.failedServers, s.url) {
		return nil
	}
	base, err := url.Parse(s.url)
	if err != nil || !isWebURL(base) {
		// The text is not shown, since it may hold a password.
		f.notify(notice.New(notice.DebuginfodFailed,
			"Entry %d of DEBUGINFOD_URLS is not an http:// or https:// URL.", s.position))
		return nil
	}
	err = f.addDownload(ctx, b, base.JoinPath("buildid", b.ID, kind))
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err == nil && s.wantsSignature {
		f.notify(notice.New(notice.DebuginfodUnverified,
			"DEBUGINFOD_URLS says ima:enforcing for %s, and chtrace cannot check signatures. "+
				"Only the build id of the file for %s was checked.", base.Host, b.ID))
	}
	if err == nil || errors.Is(err, errNotOnServer) {
		return nil
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	f.search.failedServers = append(f.search.failedServers, s.url)
	f.notify(notice.New(notice.DebuginfodFailed,
		"The debuginfod server %s did not deliver build %s, and was not asked again: %v.", base.Host, b.ID, err))
	return nil
}

func isWebURL(u *url.URL) bool { return u.Host != "" && (u.Scheme == "http" || u.Scheme == "https") }

// addDownload adds the file at a URL to a build.
func (f *Finder) addDownload(ctx context.Context, b *Build, address *url.URL) error {
	// An earlier search's download is found in the cache or, if that did not take it, here.
	saved, known := f.downloads[address.String()]
	if !known || isAbsent(saved.Path) {
		var err error
		if saved, err = f.download(ctx, b.ID, address); err != nil {
			return err
		}
	}
	if f.isTemporary(saved) {
		f.downloads[address.String()] = saved
		if f.store() != nil {
			f.notify(cacheUnwritable)
		}
	}
	found := f.savedCandidate(saved)
	if found == nil {
		return errors.New("it sent a file that is neither a program nor a debug file")
	}
	b.add(found)
	return nil
}

// download saves the file at a URL, and fails unless it has the build id.
func (f *Finder) download(ctx context.Context, buildID string, address *url.URL) (cache.File, error) {
	label := (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}).String() // without a password
	// The set's name is new each time: the cache was searched already, and what it has was not enough.
	saved, err := f.save(fmt.Sprint("download ", label, time.Now().UnixNano()), func(set *cache.Set) error {
		defer progress.Step(ctx, "Downloading build "+buildID+" from "+address.Host, nil)()
		id, err := f.fetch(ctx, address.String(), label, set)
		switch {
		case errors.Is(err, errTooLarge):
			return errLongDownload
		case err != nil:
			return err
		case id == "":
			return errors.New("it sent something other than an ELF file with a build id")
		case id != buildID:
			return fmt.Errorf("it sent a file of build %s", id)
		}
		return nil
	})
	if err != nil {
		return cache.File{}, err
	}
	return saved[0], nil
}

// fetch adds a download to the set, and returns its build id, or "" if it has none.
func (f *Finder) fetch(ctx context.Context, address, label string, set *cache.Set) (string, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	maxSilence := cmp.Or(f.maxSilence, defaultMaxSilence)
	silence := time.AfterFunc(maxSilence, func() { cancel(fmt.Errorf("it sent nothing for %s", maxSilence)) })
	defer silence.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", err
	}
	response, err := client.Do(request)
	if err != nil {
		return "", cmp.Or(context.Cause(ctx), err)
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusNotFound:
		return "", errNotOnServer
	case response.StatusCode != http.StatusOK:
		return "", fmt.Errorf("it answered with status %d", response.StatusCode)
	case response.ContentLength > maxBytes:
		return "", errTooLarge
	}
	body := bufio.NewReaderSize(&boundedReader{
		ctx:  ctx,
		r:    response.Body,
		left: cmp.Or(f.maxDownload, maxBytes),
		progress: func(bytes int) {
			silence.Reset(maxSilence)
			progress.From(ctx).Add(bytes)
		},
	}, bufferSize)
	id := ""
	magic, err := body.Peek(len(elf.ELFMAG))
	if hasMagic(magic, elf.ELFMAG) {
		id, err = addELF(set, label, body)
	}
	if err != nil && err != io.EOF {
		return "", cmp.Or(context.Cause(ctx), err)
	}
	return id, nil
}
