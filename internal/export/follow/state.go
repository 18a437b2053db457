// Package follow runs an export until it is stopped, and remembers how far it came.
package follow

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/chtrace/chtrace/internal/core/option"
)

const version = 1

// A State is what an exporter saves, as JSON.
type State interface {
	// Valid reports whether a state that was read could have been saved.
	Valid() bool
}

type envelope[T any] struct {
	Version int `json:"chtrace_state"`
	Owner
	State *T `json:"state"`
}

// A File holds a state, as JSON, for one process at a time.
type File[T State] struct {
	path  string
	owner Owner
	lock  *flock.Flock
}

// Open locks a state file and returns what it holds, or nil if it does not exist yet.
// It leaves a file that it refuses as it is. The caller must call Close.
func Open[T State](path string, owner Owner) (*File[T], *T, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, nil, fmt.Errorf("the state %s is not a plain file. Choose another "+option.State, path)
	}
	// The state itself cannot carry the lock, since each save replaces it.
	f := &File[T]{path: path, owner: owner, lock: flock.New(path + ".lock")}
	// Someone else's file gets no lock beside it.
	if _, err := os.Stat(f.lock.Path()); err != nil {
		if _, err := f.load(); err != nil {
			return nil, nil, err
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, nil, f.unwritable(err)
	}
	if locked, err := f.lock.TryLock(); err != nil {
		return nil, nil, f.unwritable(err)
	} else if !locked {
		return nil, nil, fmt.Errorf("another process is using the state %s. Stop it, or choose another "+option.State, path)
	}
	saved, err := f.load()
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, saved, nil
}

func (f *File[T]) load() (*T, error) {
	file, err := os.Open(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("cannot read the state: %w. Choose another "+option.State, err)
	}
	defer file.Close()
	damaged := fmt.Errorf("%s is damaged, or is not a state file. Choose another "+option.State+", with "+option.Since+" where the export stopped", f.path)
	var found envelope[json.RawMessage]
	// A decoder gives up early on a large file of another kind.
	decoder := json.NewDecoder(file)
	err = decoder.Decode(&found)
	switch {
	case found.Version > version:
		return nil, fmt.Errorf("the state %s has version %d, and this chtrace reads up to %d. Upgrade chtrace", f.path, found.Version, version)
	case err != nil || decoder.More() || found.Version < 1 || found.State == nil:
		return nil, damaged
	case found.Exporter != f.owner.Exporter:
		return nil, fmt.Errorf("the state %s belongs to export %s. Choose another "+option.State, f.path, found.Exporter)
	case found.Selection != f.owner.Selection:
		return nil, fmt.Errorf("the state %s belongs to another selection (%s), and this is (%s). Choose another "+option.State, f.path, found.Selection, f.owner.Selection)
	}
	saved := new(T)
	if json.Unmarshal(*found.State, saved) != nil || !(*saved).Valid() {
		return nil, damaged
	}
	return saved, nil
}

// Save replaces the state. A crash leaves either the old one or the new one.
func (f *File[T]) Save(state *T) error {
	data, err := json.Marshal(envelope[T]{version, f.owner, state})
	if err != nil {
		return f.unwritable(err)
	}
	// The lock makes a fixed name safe, and so crashes leave no litter.
	next, err := os.OpenFile(f.path+".chtrace-new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return f.unwritable(err)
	}
	_, err = next.Write(append(data, '\n'))
	if err = errors.Join(err, next.Sync(), next.Close()); err == nil {
		err = os.Rename(next.Name(), f.path)
	}
	if err != nil {
		os.Remove(next.Name())
		return f.unwritable(err)
	}
	if folder, err := os.Open(filepath.Dir(f.path)); err == nil {
		_ = folder.Sync() // not every system can sync a folder
		folder.Close()
	}
	return nil
}

// Close lets another process use the file.
func (f *File[T]) Close() { _ = f.lock.Unlock() }

func (f *File[T]) unwritable(err error) error {
	if onPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = onPath.Err
	}
	return fmt.Errorf("cannot write the state %s: %w. Check its folder and disk, or choose another "+option.State, f.path, err)
}
