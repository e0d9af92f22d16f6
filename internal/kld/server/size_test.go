package server

import (
	"bytes"
	"encoding/json"
	"testing"
	"time"

	"kld/internal/api"
	"kld/internal/testkit/must"
	"kld/pkg/model"
)

func TestKldTellsItsLimitAndTheIndentedSize(t *testing.T) {
	f := newFixture(t, func(limits *Limits) { limits.Body = 12345 })
	f.expect(200, "GET", app+"/status", "", `"max_body":12345`)
	f.expect(404, "GET", app+"/size", "")
	f.expect(200, "POST", app, state(1, services("1")...))

	var indented bytes.Buffer
	must.OK(t, json.Indent(&indented, []byte(f.expect(200, "GET", app, "")), "", "  "))
	must.Equal(t, decode[api.Size](f, f.expect(200, "GET", app+"/size", "")).Indented, int64(indented.Len()))
}

func TestAMeasurementServesOnlyWhileItIsClose(t *testing.T) {
	const size = 100 << 20
	sized := func(stateID, bytes int64) model.Snapshot {
		head := model.Snapshot{StateID: stateID}
		head.Bytes = bytes
		return head
	}

	var sizes measurements
	now := time.Now()
	sizes.remember(sized(1, size), 2*size, now)

	indented, known := sizes.estimate(sized(1, size+size/128), now)
	must.Equal(t, known, true)
	must.Equal(t, indented, int64(2*(size+size/128)))

	for _, other := range []model.Snapshot{sized(2, size), sized(1, size+size/50), sized(1, size-size/50)} {
		_, known = sizes.estimate(other, now)
		must.Equal(t, known, false)
	}

	_, known = sizes.estimate(sized(1, size), now.Add(2*measurementLife))
	must.Equal(t, known, false)
}
