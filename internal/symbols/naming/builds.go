package naming

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/core/progress"
	"github.com/chtrace/chtrace/internal/symbols/debugfile"
	"github.com/chtrace/chtrace/internal/symbols/loadaddr"
)

var errSeveralBuilds = errors.New("several builds fit")

// findCandidates lists the builds that may have written a run's rows.
func (s *resolution) findCandidates(ctx context.Context, j *job) error {
	j.id = cmp.Or(j.run.BuildID, strings.ToLower(s.BuildID))
	match := slices.IndexFunc(s.given, func(b *debugfile.Build) bool { return b.ID == j.id })
	if j.id == "" || match < 0 && s.Force && len(s.given) > 0 {
		j.candidates, j.given = s.given, true
		return nil
	}
	j.given = match >= 0
	if !j.given && !j.lacksNames() {
		return nil
	}
	build, err := s.finder.Find(ctx, j.id)
	if build != nil {
		j.candidates = []*debugfile.Build{build}
	}
	return err
}

func (s *resolution) mismatch(j *job) error {
	var have []string
	for _, b := range s.given {
		if b.ID == "" {
			have = append(have, b.Name+" has no build id")
		} else {
			have = append(have, b.Name+" has build id "+b.ID)
		}
	}
	return fmt.Errorf("the rows of %s are from build %s, but %s. Pass that build's binary or debug file with "+option.Binary+", or use "+option.Force, j, j.id, human.List(have))
}

// place chooses the run's build and load addresses, or records why it cannot.
func (s *resolution) place(ctx context.Context, j *job) error {
	var best, tie *debugfile.Build
	var placements []loadaddr.Placement
	var reasons []string
	j.refusal = nil
	for _, b := range j.candidates {
		found, err := s.try(ctx, j, b)
		unplaced, ok := errors.AsType[*loadaddr.Error](err)
		switch {
		case ok && unplaced.Several:
			j.refusal = fmt.Errorf("%s is ambiguous for the rows of %s: %w. Select more rows, or pass the right one with "+option.LoadAddress, b.Name, j, err)
			return nil
		case ok || err != nil && len(j.candidates) > 1 && ctx.Err() == nil:
			reasons = append(reasons, fmt.Sprintf("%s (%v)", filepath.Base(b.Name), err))
		case err != nil:
			return err
		case best == nil || support(found) > support(placements):
			best, tie, placements = b, nil, found
		case support(found) == support(placements):
			tie = b
		}
	}
	switch {
	case tie != nil:
		j.refusal = fmt.Errorf("%w the rows of %s equally well: %s and %s. Pass only the right one, or its "+option.BuildID, errSeveralBuilds, j, best.Name, tie.Name)
	case best != nil:
		j.build, j.image, j.placements = best, s.images[best], placements
		for _, p := range placements {
			if p.Origin == loadaddr.Inferred && !slices.Contains(s.proven[best], p.Base) {
				s.proven[best] = append(s.proven[best], p.Base)
			}
		}
	case reasons != nil:
		j.refusal = fmt.Errorf("the rows of %s do not fit %s. Check that it is the server's build, select more rows, or pass "+option.LoadAddress+" (0 for ELF addresses)", j, human.List(reasons))
	}
	return nil
}

func (s *resolution) try(ctx context.Context, j *job, b *debugfile.Build) ([]loadaddr.Placement, error) {
	defer progress.Step(ctx, "Finding the load address of "+filepath.Base(b.Name), nil)()
	image := s.images[b]
	if image == nil {
		var err error
		if image, err = loadaddr.Open(b.CodePath, b.DebugPath, b.ReturnAddresses); err != nil {
			return nil, err
		}
		s.images[b] = image
	}
	return image.Place(ctx, j.stacks, loadaddr.Facts{
		SameBuild:  j.id != "" && j.id == b.ID || s.Force && len(j.candidates) == 1,
		Linux:      j.run.BuildID != "",
		Given:      s.LoadAddress,
		Neighbours: s.proven[b],
	})
}

func support(placements []loadaddr.Placement) (fit int) {
	for _, p := range placements {
		fit += p.Fit
	}
	return fit
}
