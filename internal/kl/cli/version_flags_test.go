package cli

import (
	"testing"
	"time"

	"kld/internal/testkit/must"
)

func TestParseMoment(t *testing.T) {
	now := time.Date(2026, time.March, 10, 12, 0, 0, 0, time.UTC)

	for text, want := range map[string]moment{
		"41":                        "41",
		"2h":                        "2026-03-10T10:00:00Z",
		"9d":                        "2026-03-01T12:00:00Z",
		"2026-01-02":                "2026-01-02T00:00:00.999999Z",
		"2026-01-02 15:04":          "2026-01-02T15:04:00.999999Z",
		"2026-01-02T15:04:05+02:00": "2026-01-02T13:04:05.999999Z",
		"2026-01-02T15:04:05.25Z":   "2026-01-02T15:04:05.25Z",
	} {
		must.Equal(t, must.Get(parseMoment(text, now))(t), want)
	}

	for _, text := range []string{"", "-1", "-2h", "yesterday", "2026-13-01", "99999999999999999999"} {
		_, err := parseMoment(text, now)
		must.Fail(t, err, "a version number, or a time")
	}
}
