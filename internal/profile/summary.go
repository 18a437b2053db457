package profile

import (
	"strings"
	"time"

	"github.com/chtrace/chtrace/internal/notice"
	"github.com/chtrace/chtrace/internal/units"
)

// Summary says in one line how much the profile holds, from where and when.
func (p *Profile) Summary() string {
	noun := " row"
	if p.Period != 0 {
		noun = " sample"
	}
	text := notice.Count(p.Rows, string(p.Type)+noun)
	if main := p.Columns[p.Default]; main.Unit != units.Count {
		text += " (" + units.Format(p.Total(p.Default), main.Unit) + ")"
	}
	var replicas []string
	for _, s := range p.Samples {
		if len(replicas) == 0 || replicas[len(replicas)-1] != s.Replica {
			replicas = append(replicas, s.Replica)
		}
	}
	if len(replicas) > 0 {
		text += " on " + notice.List(replicas)
	}
	if !p.Trace.Start.IsZero() {
		start, end := p.Trace.Start.UTC().Format(time.DateTime), p.Trace.End.UTC().Format(time.DateTime)
		text += ", " + start + " to " + strings.TrimPrefix(end, start[:len("2006-01-02 ")]) + " UTC"
	}
	return text
}
