// Package indent tells how large compact JSON becomes when it is indented by two spaces, as Terraform writes a state.
package indent

// Counter is a writer that measures the compact JSON which it is given, in pieces of any size.
type Counter struct {
	// Depth is how many objects and arrays lie around the next byte.
	Depth int
	// Bytes is the indented size of all that has been written.
	Bytes int64

	inString bool
	escaped  bool
	// opened is set right after a bracket. An empty object or array stays on one line.
	opened bool
}

// Write never fails.
func (c *Counter) Write(text []byte) (int, error) {
	c.Bytes += int64(len(text))

	for _, char := range text {
		switch {
		case c.escaped:
			c.escaped = false
		case c.inString:
			c.escaped = char == '\\'
			c.inString = char != '"'
		default:
			c.countOutsideString(char)
		}
	}
	return len(text), nil
}

func (c *Counter) countOutsideString(char byte) {
	isFirst := c.opened
	c.opened = false

	if char == '}' || char == ']' {
		c.Depth--
		if !isFirst {
			c.newLine()
		}
		return
	}

	if isFirst {
		c.newLine()
	}

	switch char {
	case '{', '[':
		c.Depth++
		c.opened = true
	case ',':
		c.newLine()
	case ':':
		c.Bytes++
	case '"':
		c.inString = true
	}
}

func (c *Counter) newLine() { c.Bytes += int64(1 + 2*c.Depth) }
