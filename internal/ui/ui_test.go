package ui_test

import (
	"errors"
	"strings"
	"testing"

	"kld/internal/testkit/must"
	"kld/internal/ui"
)

func TestUsersTextCannotSteerTheTerminal(t *testing.T) {
	var out strings.Builder
	streams := ui.Streams{Out: &out}
	streams.Printf("%s", "a\x1b[2J\r\nb\u202e")
	streams.Table([]string{"who", "what"}, [][]string{{"x\ay", "東京"}})
	must.Equal(t, out.String(), "a\\u001b[2J\\u000d\\nb\\u202e\nWHO       WHAT\nx\\u0007y  東京\n")
}

func TestAnErrorOnOneLineKeepsItsAddresses(t *testing.T) {
	must.Equal(t, ui.OneLine(errors.New("no a.b[\"x  y\"]:\r\n\n  it is gone ")), `no a.b["x  y"]: it is gone`)
}

func TestSomeCountsWhatItLeavesOut(t *testing.T) {
	must.Equal(t, ui.Some([]string{"a", "b"}, 2), "a, b")
	must.Equal(t, ui.Some([]string{"a", "b", "c"}, 2), "a, b and 1 more")
}
