package config

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"sort"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Digest stands for some content: the first half of its SHA-256.
type Digest [16]byte

// DigestOf returns the digest of some bytes.
func DigestOf(content []byte) Digest {
	sum := sha256.Sum256(content)
	return Digest(sum[:len(Digest{})])
}

// jsonDigester digests the members of a JSON text, without the space between their tokens.
func jsonDigester(text []byte) func(Span) Digest {
	return func(member Span) Digest {
		var compact bytes.Buffer
		_ = json.Compact(&compact, inBraces(text, member)) // the whole text is valid
		return DigestOf(compact.Bytes())
	}
}

// tokenDigester digests parts of a text in the native syntax, without their layout and comments.
func tokenDigester(text []byte) func(Span) Digest {
	allTokens := sync.OnceValue(func() hclsyntax.Tokens {
		tokens, _ := hclsyntax.LexConfig(text, "", hcl.InitialPos) // the text has parsed
		return tokens
	})

	return func(part Span) Digest {
		// Lexing it again would cost more than a plan that its layout brings about.
		if part.End-part.Start >= LargeValue {
			return DigestOf(text[part.Start:part.End])
		}

		tokens := allTokens()
		indexAt := func(offset int) int {
			return sort.Search(len(tokens), func(i int) bool { return tokens[i].Range.Start.Byte >= offset })
		}
		return digestTokens(tokens[indexAt(part.Start):indexAt(part.End)])
	}
}

// digestTokens treats commas and line breaks alike, as separators. Dropping them
// altogether would give [a, -b] and [a - b] the same digest.
func digestTokens(tokens hclsyntax.Tokens) Digest {
	var (
		canonical []byte
		// open holds the brackets around the present token. A line break separates only directly inside braces.
		open      []hclsyntax.TokenType
		separated bool
		justOpen  bool
	)

	for _, token := range tokens {
		opens := false

		switch token.Type {
		case hclsyntax.TokenComma:
			separated = true
			continue

		case hclsyntax.TokenNewline, hclsyntax.TokenComment:
			inBraces := len(open) > 0 && open[len(open)-1] == hclsyntax.TokenOBrace
			separated = separated || inBraces && bytes.HasSuffix(token.Bytes, []byte("\n"))
			continue

		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
			open = append(open, token.Type)
			opens = true

		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
			open = open[:max(0, len(open)-1)]
			separated = false
		}

		if separated && !justOpen {
			canonical = append(canonical, 0)
		}
		separated = false
		justOpen = opens

		// The length is never zero, which tells a token from a separator.
		canonical = binary.AppendUvarint(canonical, uint64(len(token.Bytes))+1)
		canonical = append(canonical, token.Bytes...)
	}
	return DigestOf(canonical)
}
