package ui

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Duration is a flag that takes days as well: 90d, 12h, 30m.
type Duration time.Duration

// Set implements pflag.Value.
func (d *Duration) Set(text string) error {
	parsed, err := parseDuration(text)
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q is not a duration such as 90d, 12h or 30s", text)
	}

	*d = Duration(parsed)
	return nil
}

func parseDuration(text string) (time.Duration, error) {
	count, inDays := strings.CutSuffix(text, "d")
	if !inDays {
		return time.ParseDuration(text)
	}

	// Sixteen bits of days are 179 years, which a Duration still holds.
	days, err := strconv.ParseUint(count, 10, 16)
	return time.Duration(days) * 24 * time.Hour, err
}

func (d *Duration) String() string { return time.Duration(*d).String() }

// Type implements pflag.Value.
func (d *Duration) Type() string { return "duration" }
