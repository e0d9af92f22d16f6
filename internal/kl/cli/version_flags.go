package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"kld/internal/ui"
)

const atUsage = "a version number, or a time such as 2026-01-02T15:04:05Z, 2026-01-02 or 2h (ago)"

// moment is a flag that holds a version number or a time, in the form that kld takes. Empty means the head.
type moment string

func (m *moment) Set(text string) error {
	parsed, err := parseMoment(text, time.Now())
	if err != nil {
		return err
	}

	*m = parsed
	return nil
}

// timeLayouts are the ways to write a time. A space may stand for the T.
var timeLayouts = []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}

// parseMoment reads a version number, an age counted back from now, or a time.
func parseMoment(text string, now time.Time) (moment, error) {
	if _, err := strconv.ParseUint(text, 10, 63); err == nil {
		return moment(text), nil
	}

	var age ui.Duration
	if age.Set(text) == nil {
		return momentAt(now.Add(-time.Duration(age))), nil
	}

	for _, layout := range timeLayouts {
		parsed, err := time.Parse(layout, strings.Replace(text, " ", "T", 1))
		if err != nil {
			continue
		}

		// Times are printed to the second, and one that was copied from a listing should
		// find its version. So a whole second means the end of that second.
		if parsed.Nanosecond() == 0 {
			parsed = parsed.Add(time.Second - time.Microsecond)
		}
		return momentAt(parsed), nil
	}

	return "", fmt.Errorf("expected %s; a time without a zone is UTC", atUsage)
}

func momentAt(t time.Time) moment { return moment(t.UTC().Format(time.RFC3339Nano)) }

func (m *moment) String() string { return string(*m) }
func (m *moment) Type() string   { return "when" }

// versionNumber is a flag that takes only the number of a version, for commands in which a time would be too vague.
type versionNumber int64

func (v *versionNumber) Set(text string) error {
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil || number < 1 {
		return errors.New("expected the number of a version; `kl versions` lists them with their times")
	}

	*v = versionNumber(number)
	return nil
}

func (v *versionNumber) String() string { return strconv.FormatInt(int64(*v), 10) }
func (v *versionNumber) Type() string   { return "version" }
