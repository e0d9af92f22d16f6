package access

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"kld/internal/kld/reload"
	"kld/internal/token"
)

// minOperatorToken is the fewest characters in a token that the operator chooses.
const minOperatorToken = 16

// OperatorTokens are the tokens that administer everything. There are several during a rotation.
type OperatorTokens struct {
	// hashes returns the hashes of the tokens that are valid now.
	hashes func() [][]byte
}

// FixedOperatorTokens takes tokens separated by commas or white space.
func FixedOperatorTokens(text string) (*OperatorTokens, error) {
	hashes, err := parseOperatorTokens(text)
	return &OperatorTokens{hashes: func() [][]byte { return hashes }}, err
}

var comment = regexp.MustCompile(`(?m)(^|\s)#.*`)

// OperatorTokensFrom follows a file that holds one token on each line. A word that starts with # begins a comment.
func OperatorTokensFrom(path string) (*OperatorTokens, error) {
	parse := func(contents ...[]byte) ([][]byte, error) {
		hashes, err := parseOperatorTokens(comment.ReplaceAllString(string(contents[0]), " "))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		return hashes, nil
	}

	file, err := reload.New(parse, path)
	return &OperatorTokens{hashes: file.Get}, err
}

func parseOperatorTokens(text string) ([][]byte, error) {
	isSeparator := func(r rune) bool { return r == ',' || unicode.IsSpace(r) }

	var hashes [][]byte
	for _, secret := range strings.FieldsFunc(text, isSeparator) {
		if len(secret) < minOperatorToken {
			return nil, fmt.Errorf("an operator token must have at least %d characters; `openssl rand -hex 32` makes a good one", minOperatorToken)
		}
		hashes = append(hashes, token.Hash(secret))
	}

	if len(hashes) == 0 {
		return nil, errors.New("no operator token was given")
	}
	return hashes, nil
}

// accepts compares with every token, so that its time tells nothing about which one matched.
func (o *OperatorTokens) accepts(hash []byte) bool {
	matches := 0
	for _, known := range o.hashes() {
		matches += subtle.ConstantTimeCompare(known, hash)
	}
	return matches > 0
}
