package follow

import "time"

// flushAfterReturn is how long a replica that is back may take to write out its logs. They flush themselves every 7.5 s.
const flushAfterReturn = 10 * time.Second

// A Recovery tells when a replica that was absent can be trusted again. One that was frozen
// answers at once, while the rows from just before are still in its logs' buffers.
type Recovery struct {
	absent bool
	until  time.Time
}

// Unsettled records whether a read at some time missed a replica. It reports whether a replica
// has come back so lately that the read may lack its rows. That lasts no longer than the export's lag.
func (r *Recovery) Unsettled(absent bool, now time.Time, lag time.Duration) bool {
	if r.absent && !absent {
		r.until = now.Add(min(lag, flushAfterReturn))
	}
	r.absent = absent
	return !absent && now.Before(r.until)
}
