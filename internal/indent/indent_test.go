package indent

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"kld/internal/testkit/must"
)

func FuzzCounter(f *testing.F) {
	f.Add(`{"a":[],"b":{},"c":[[1,2],{"d":null}],"e":[{}]}`, uint8(0), uint8(200))
	f.Add(`["\\",",:[{","\"}",""]`, uint8(4), uint8(0))
	f.Add(`7`, uint8(2), uint8(1))

	f.Fuzz(func(t *testing.T, text string, depth, piece uint8) {
		var compact, indented bytes.Buffer
		if json.Compact(&compact, []byte(text)) != nil {
			return
		}
		must.OK(t, json.Indent(&indented, compact.Bytes(), strings.Repeat("  ", int(depth)), "  "))

		counter := Counter{Depth: int(depth)}
		for part := range slices.Chunk(compact.Bytes(), int(piece)+1) {
			must.Get(counter.Write(part))(t)
		}
		must.Equal(t, counter.Bytes, int64(indented.Len()))
	})
}
