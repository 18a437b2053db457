//go:build slow

package timeline

import "testing"

func TestSlowARowOfAMillionCostsUnder64Bytes(t *testing.T) { expectUnder64BytesARow(t, 1_000_000) }
