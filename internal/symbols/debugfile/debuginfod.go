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
	// defaultPatience is how long a server may send nothing. It may have to unpack a package first.
	defaultPatience = 90 * time.Second
	longestDownload = time.Hour
)

var errNotOnServer = errors.New("not found")

// client connects within the default transport's 30 seconds, and only to hosts that the user named.
var client = &http.Client{
	Timeout: longestDownload,
	CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
		if first := earlier[0].URL; next.URL.Host != first.Host || next.URL.Scheme != first.Scheme {
			return fmt.Errorf("it redirects to %s://%s, which you can add to DEBUGINFOD_URLS", next.URL.Scheme, next.URL.Host)
		}
		if len(earlier) > 5 {
			return errors.New("it redirects in a circle")
		}
		return nil
	},
}

// searchServers asks the servers of DEBUGINFOD_URLS for a build that lacks DWARF, once.
// A server that fails is a notice; the only error is the context's.
func (f *Finder) searchServers(ctx context.Context, b *Build) error {
	if b.asked || !searchable(b.ID) {
		return nil
	}
	servers := strings.Fields(f.Env.Get("DEBUGINFOD_URLS"))
	// An executable still has a symbol table, which is better than nothing.
	for _, kind := range []string{"debuginfo", "executable"} {
		for i, server := range servers {
			satisfied := len(b.files) > 0 && (kind == "executable" || b.files[0].grade == dwarf)
			if satisfied || slices.Contains(f.broken, server) {
				continue
			}
			base, err := url.Parse(server)
			if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
				// The text is not shown, since it may hold a password.
				f.note(notice.DebuginfodFailed, "Entry %d of DEBUGINFOD_URLS is not an http:// or https:// URL.", i+1)
				continue
			}
			err = f.download(ctx, b, base, kind)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			if err != nil && !errors.Is(err, errNotOnServer) {
				if failure, ok := errors.AsType[*url.Error](err); ok {
					err = failure.Err
				}
				f.broken = append(f.broken, server)
				f.note(notice.DebuginfodFailed, "The debuginfod server %s did not deliver build %s, and was not asked again: %v.", base.Host, b.ID, err)
			}
		}
	}
	b.asked = true
	return nil
}

func (f *Finder) download(ctx context.Context, b *Build, base *url.URL, kind string) error {
	address := base.JoinPath("buildid", b.ID, kind)
	name := (&url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path}).String()
	// The name is new each time: the cache was searched already, and what it has was not enough.
	kept, err := f.keep(fmt.Sprint("download ", name, time.Now().UnixNano()), func(set *cache.Set) error {
		defer progress.Step(ctx, "Downloading build "+b.ID+" from "+base.Host, nil)()
		id, err := f.fetch(ctx, address.String(), name, set)
		switch {
		case errors.Is(err, errTooLarge):
			return errLongDownload
		case err != nil:
			return err
		case id == "":
			return errors.New("it sent something other than an ELF file with a build id")
		case id != b.ID:
			return fmt.Errorf("it sent a file of build %s", id)
		}
		return nil
	})
	if err != nil {
		return err
	}
	found := f.keptFile(kept[0], name)
	if found == nil {
		return errors.New("it sent a file that is neither a program nor a debug file")
	}
	b.add(found)
	return nil
}

// fetch adds a download to the set, and returns its build id, or "" if it has none.
func (f *Finder) fetch(ctx context.Context, address, label string, set *cache.Set) (string, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	patience := cmp.Or(f.patience, defaultPatience)
	silence := time.AfterFunc(patience, func() { cancel(fmt.Errorf("it sent nothing for %s", patience)) })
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
	body := bufio.NewReaderSize(&bounded{ctx: ctx, r: response.Body, left: cmp.Or(f.largest, maxBytes), progress: func(bytes int) {
		silence.Reset(patience)
		progress.From(ctx).Add(bytes)
	}}, bufferSize)
	id := ""
	magic, err := body.Peek(len(elf.ELFMAG))
	if starts(magic, elf.ELFMAG) {
		id, err = addELF(set, label, body)
	}
	if err != nil && err != io.EOF {
		return "", cmp.Or(context.Cause(ctx), err)
	}
	return id, nil
}
