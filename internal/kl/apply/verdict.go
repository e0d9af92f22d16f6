package apply

import "regexp"

// verdict is what the binary's output says of an apply. It matters behind a wrapper, whose exit code may be its own:
// `tofu "$@" 2>&1 | tee log` always ends with 0.
type verdict struct {
	sawError    bool
	sawComplete bool
}

// The first line of an error and the closing line, with or without colours and a margin, or as -json writes them.
var (
	errorLine    = regexp.MustCompile(`(?m)^((\x1b\[\d*m|│| )*|\{.*"@message":")Error: `)
	completeLine = regexp.MustCompile(`(?m)^((\x1b\[\d*m)*|\{.*"@message":")(Apply|Destroy) complete! `)
)

// verdictIn reads whole lines of output.
func verdictIn(text []byte) verdict {
	return verdict{sawError: errorLine.Match(text), sawComplete: completeLine.Match(text)}
}

func (v verdict) and(other verdict) verdict {
	return verdict{sawError: v.sawError || other.sawError, sawComplete: v.sawComplete || other.sawComplete}
}

// failed takes silence for success, since a wrapper may send the output elsewhere, but not after an interrupt.
// The closing line outranks an error, which may then be part of an output's value.
func (v verdict) failed(interrupted bool) bool {
	return !v.sawComplete && (v.sawError || interrupted)
}
