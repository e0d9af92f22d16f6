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

// moment is a flag that holds a version number or a time, in the form that kld takes.
type moment string

func (m *moment) Set(text string) error {
	if _, err := strconv.ParseUint(text, 10, 63); err == nil {
		*m = moment(text)
		return nil
	}
	var ago ui.Duration
	if ago.Set(text) == nil {
		*m = moment(time.Now().Add(-time.Duration(ago)).UTC().Format(time.RFC3339Nano))
		return nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if parsed, err := time.Parse(layout, strings.Replace(text, " ", "T", 1)); err == nil {
			// Times are printed to the second, and one that was copied from a listing should find its version.
			if parsed.Nanosecond() == 0 {
				parsed = parsed.Add(time.Second - time.Microsecond)
			}
			*m = moment(parsed.UTC().Format(time.RFC3339Nano))
			return nil
		}
	}
	return fmt.Errorf("expected %s; a time without a zone is UTC", atUsage)
}

func (m *moment) String() string { return string(*m) }
func (m *moment) Type() string   { return "when" }

// versionNumber is a flag for where a time would be too vague.
type versionNumber int64

func (v *versionNumber) Set(text string) error {
	number, err := strconv.ParseInt(text, 10, 64)
	if *v = versionNumber(number); err != nil || number < 1 {
		return errors.New("expected the number of a version; `kl versions` lists them with their times")
	}
	return nil
}

func (v *versionNumber) String() string { return strconv.FormatInt(int64(*v), 10) }
func (v *versionNumber) Type() string   { return "version" }
