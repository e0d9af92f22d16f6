package console

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io/fs"
	"mime"
	"net/http"
	"path"
	"sync"

	"kld/pkg/model"
)

//go:embed static
var staticFiles embed.FS

// staticEdition changes with any of the static files. It is part of their addresses, so a browser may keep them for ever.
var staticEdition = sync.OnceValue(func() string {
	sum := sha256.New()

	// Embedded files can always be read.
	names, _ := fs.Glob(staticFiles, "static/*")
	for _, name := range names {
		content, _ := staticFiles.ReadFile(name)
		sum.Write(content)
	}
	return hex.EncodeToString(sum.Sum(nil)[:6])
})

func staticLink(file string) string { return Root + "static/" + file + "?edition=" + staticEdition() }

// Static sends a style sheet, a script or an image.
func Static(v *Visit) error {
	name := v.request.PathValue("file")

	content, err := staticFiles.ReadFile("static/" + name)
	if err != nil {
		return model.Errorf(model.NotFound, model.CodeNoRoute, "there is no such file")
	}

	// During an upgrade, a page from one daemon may ask another, whose file must not be kept under that address.
	if v.query("edition") == staticEdition() {
		v.writer.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}

	v.send(http.StatusOK, mime.TypeByExtension(path.Ext(name)), content)
	return nil
}
