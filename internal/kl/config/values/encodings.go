package values

import (
	"encoding/base64"
	"encoding/hex"
	"hash"
	"net"
	"strconv"
	"unicode/utf8"

	"github.com/apparentlymart/go-cidr/cidr"
	"github.com/zclconf/go-cty/cty"
)

// hexDigest makes a function such as md5.
func hexDigest(newHash func() hash.Hash) call {
	return onStrings(1, func(texts []string) (cty.Value, error) {
		digest := newHash()
		_, _ = digest.Write([]byte(texts[0])) // a hash cannot fail
		return cty.StringVal(hex.EncodeToString(digest.Sum(nil))), nil
	})
}

func base64Encode(texts []string) (cty.Value, error) {
	return cty.StringVal(base64.StdEncoding.EncodeToString([]byte(texts[0]))), nil
}

func base64Decode(texts []string) (cty.Value, error) {
	decoded, err := base64.StdEncoding.DecodeString(texts[0])
	if err != nil || !utf8.Valid(decoded) {
		return cty.NilVal, errCannotTell
	}
	return cty.StringVal(string(decoded)), nil
}

func cidrSubnet(texts []string) (cty.Value, error) {
	_, network, networkErr := net.ParseCIDR(texts[0])
	bits, bitsErr := strconv.Atoi(texts[1])
	number, numberErr := strconv.Atoi(texts[2])
	if networkErr != nil || bitsErr != nil || numberErr != nil || bits < 0 || number < 0 {
		return cty.NilVal, errCannotTell
	}

	subnet, err := cidr.Subnet(network, bits, number)
	if err != nil {
		return cty.NilVal, err
	}
	return cty.StringVal(subnet.String()), nil
}

// withSensitivity makes sensitive or nonsensitive.
func withSensitivity(isSensitive bool) call {
	return func(args []cty.Value) (cty.Value, error) {
		if len(args) != 1 {
			return cty.NilVal, errCannotTell
		}

		value, _ := args[0].Unmark()
		if isSensitive {
			value = value.Mark(secret{})
		}
		return value, nil
	}
}
