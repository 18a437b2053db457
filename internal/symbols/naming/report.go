package naming

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/chtrace/chtrace/internal/core/human"
	"github.com/chtrace/chtrace/internal/core/notice"
	"github.com/chtrace/chtrace/internal/core/option"
	"github.com/chtrace/chtrace/internal/symbols/loadaddr"
)

// report says where each run was loaded and on what evidence, and which runs were left as they were.
func (s *resolution) report(jobs []*job) {
	givenUsed := false
	for _, j := range jobs {
		switch {
		case j.build != nil:
			s.reportBuild(j)
			for _, p := range j.placements {
				s.reportPlacement(j, p)
				givenUsed = givenUsed || p.Origin == loadaddr.Given
			}
		case j.refusal != nil:
			s.notify(notice.New(notice.RunUnnamed, "Some frames were not named, because %v.", j.refusal))
		case len(s.Binaries) > 0:
			s.notify(notice.New(notice.RunUnnamed, "No file was given for build %s, which wrote the rows of %s. Pass it with another "+option.Binary+".", j.id, j))
		}
	}
	if s.LoadAddress != nil && !givenUsed && slices.ContainsFunc(jobs, func(j *job) bool { return j.build != nil }) {
		s.notify(notice.New(notice.LoadAddressDoubtful, option.LoadAddress+" %#x was not used: it puts no frame in the binary's code.", *s.LoadAddress))
	}
}

// Notices go into output files, which must not vary with the folder.
func (j *job) fileName() string { return filepath.Base(j.build.Name) }

func (s *resolution) reportBuild(j *job) {
	switch {
	case j.id == "" && slices.ContainsFunc(j.placements, func(p loadaddr.Placement) bool { return !p.Exact }):
		s.notify(notice.New(notice.BuildUnchecked, "The rows have no build id, and their addresses cannot tell %s from a build much like it. Pass the server's with "+option.BuildID+".", j.fileName()))
	case j.id != "" && j.id != j.build.ID:
		s.notify(notice.New(notice.BuildForced, "NAMES MAY BE WRONG: rows of build %s were named from %s, which is another build.", j.id, j.fileName()))
	}
}

func (s *resolution) reportPlacement(j *job, p loadaddr.Placement) {
	if p.Origin == loadaddr.ByBuildID {
		return
	}
	if p.Contradicted {
		s.notify(notice.New(notice.LoadAddressDoubtful, "NAMES ARE PROBABLY WRONG: at "+option.LoadAddress+" %#x in %s, only %s in the rows of %s. Leave the flag out to have the address inferred.",
			p.Base, j.fileName(), p.Evidence, j))
		return
	}
	how := fmt.Sprintf(": %s. The chance of a false fit is below %.0e", p.Evidence, max(2*p.Chance, 1e-12))
	switch {
	case p.Origin == loadaddr.Given && p.Evidence == "":
		how = ", as given. Nothing could check it"
	case p.Origin == loadaddr.Given:
		how = ", as given: " + p.Evidence
	case p.Origin == loadaddr.Borrowed:
		how = ", like another run" + how
	case p.ByProbe:
		how = ", the only one at which the XRay probes' functions lie under their hook"
	}
	s.notify(notice.New(notice.LoadAddress, "In %s of %s, %s has load address %#x%s.", human.Count(len(p.Stacks), "distinct stack"), j, j.fileName(), p.Base, how))
}
