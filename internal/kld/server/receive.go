package server

import (
	"crypto/md5"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize"

	"kld/internal/kld/admission"
	"kld/pkg/model"
	"kld/pkg/statefile"
)

// maxDrained is the most bytes of a refused body that are read and thrown away.
const maxDrained = 64 << 20

// receivedBody is a request's body, which has arrived whole and is as it was on the wire.
type receivedBody struct {
	spool   *admission.Spool
	gzipped bool
	// unread is set if the body was refused for the length that it declares.
	unread bool
	// size is that after decompression. Until a gzipped body has been read, it is only what the body claims.
	size int64
	// measured is the memory that the body takes once it is parsed. It is 0 until its content has shown that.
	measured int64
}

// receive takes in the body at the client's pace, and verifies its checksum.
func (r *request) receive() error {
	if r.gin.Request.ContentLength == 0 {
		r.body.spool.End()
		return nil
	}

	limit := r.bodyLimit()
	if r.gin.Request.ContentLength > limit {
		// On a connection that is to be kept, net/http would wait for a short body before it answers.
		r.gin.Header("Connection", "close")
		r.body.unread = true
		return tooLarge(limit)
	}

	wire := pacedReader{in: r.gin.Request.Body, pace: r.newPace()}

	err := r.spoolBody(wire, limit)
	if err == nil || model.KindOf(err) == model.TimedOut {
		return err
	}

	// A client reads the reason for a refusal only once it has sent everything.
	_ = r.body.spool.Close()
	_, _ = io.CopyN(io.Discard, wire, maxDrained)
	return invalidBody(err)
}

// drainUnread follows the refusal of a body that was not read. Some clients listen while they send, and
// should hear of it at once. Others would see only a broken connection if it were closed before they are done.
func (r *request) drainUnread() {
	if !r.body.unread {
		return
	}

	r.gin.Writer.Flush()
	_, _ = io.CopyN(io.Discard, pacedReader{in: r.gin.Request.Body, pace: r.newPace()}, maxDrained)
}

func (r *request) spoolBody(wire io.Reader, limit int64) error {
	switch encoding := strings.ToLower(r.gin.GetHeader("Content-Encoding")); encoding {
	case "", "identity":
	case "gzip":
		r.body.gzipped = true
	default:
		return fmt.Errorf("the Content-Encoding %.40q is not supported, only gzip", encoding)
	}

	var trailer gzipTrailer
	destinations := []io.Writer{r.body.spool, &trailer}

	claimedSum := r.gin.GetHeader("Content-MD5")
	checksum := md5.New()
	if claimedSum != "" {
		destinations = append(destinations, checksum)
	}

	size, err := copyPooled(io.MultiWriter(destinations...), io.LimitReader(wire, limit+1))
	switch {
	case err != nil:
		return err
	case size > limit:
		return tooLarge(limit)
	case claimedSum != "" && claimedSum != base64.StdEncoding.EncodeToString(checksum.Sum(nil)):
		return model.Errorf(model.Invalid, "bad_checksum", "the body does not match its Content-MD5: it was damaged on the way")
	}
	r.body.spool.End()

	r.body.size = size
	if r.body.gzipped {
		// A body that unpacks to little or nothing may still take long to do so.
		r.body.size = max(size, min(trailer.size(), limit))
	}
	return nil
}

// bodyLimit returns the most bytes that the body may have, before decompression and after.
func (r *request) bodyLimit() int64 {
	limits := r.server.limits

	switch {
	case r.isSave:
		return limits.Save()
	case r.cost.body.isState:
		return limits.Body
	default:
		return min(r.cost.body.limit, limits.Body, limits.InFlight/copiesOfJSON)
	}
}

// gzipTrailer keeps the last four bytes that are written to it. In gzip they give the size of the
// content, so a compressed body can wait for its memory like any other before it is parsed.
type gzipTrailer [4]byte

func (t *gzipTrailer) Write(data []byte) (int, error) {
	last := append(t[:], data[max(0, len(data)-len(t)):]...)
	copy(t[:], last[len(last)-len(t):])
	return len(data), nil
}

func (t *gzipTrailer) size() int64 { return int64(binary.LittleEndian.Uint32(t[:])) }

func tooLarge(limit int64) error {
	return model.Errorf(model.TooLarge, "too_large", "the body is larger than the limit of %s", humanize.IBytes(uint64(limit)))
}

// invalidBody turns a failure to receive or parse a body into an error for the client.
func invalidBody(err error) error {
	if known, ok := errors.AsType[*model.Error](err); ok {
		return known
	}
	if errors.Is(err, statefile.ErrLimit) {
		return model.Errorf(model.TooLarge, "too_large", "%v", err)
	}
	return model.Errorf(model.Invalid, "invalid_body", "%v", err)
}
