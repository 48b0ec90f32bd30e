// Package webreport writes a profile, or a comparison, as one HTML file that opens offline.
package webreport

import (
	"bytes"
	"crypto/rand"
	"embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"html/template"
	"io"
	"io/fs"

	"github.com/klauspost/compress/gzip"
)

//go:embed page/*.html page/*.css page/*.js third_party
var files embed.FS

// dataURL is how everything gets into the page, so that no name from a profile is ever markup.
func dataURL(mediaType string, content []byte) template.URL {
	return template.URL("data:" + mediaType + ";base64," + base64.StdEncoding.EncodeToString(content))
}

func embedded(path string) []byte {
	content, _ := files.ReadFile(path)
	return content
}

// writePage takes the listings already compressed.
func writePage(w io.Writer, title string, data *pageData, listings []byte) error {
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	if err := errors.Join(json.NewEncoder(compressor).Encode(data), compressor.Close()); err != nil {
		return err
	}
	imports := map[string]template.URL{}
	modules, _ := fs.Glob(files, "page/*.js")
	for _, module := range modules {
		imports[module] = dataURL("text/javascript;charset=utf-8", embedded(module))
	}
	importMap, err := json.Marshal(map[string]map[string]template.URL{"imports": imports})
	if err != nil {
		return err
	}
	page, err := template.ParseFS(files, "page/index.html")
	if err != nil {
		return err
	}
	chart := bytes.Join([][]byte{[]byte("/*"), embedded("third_party/uplot/LICENSE"), []byte("*/"), embedded("third_party/uplot/uPlot.iife.min.js")}, []byte("\n"))
	// The template would spell each of base64's plus signs in five characters.
	link := func(content []byte) template.HTMLAttr {
		return template.HTMLAttr(`href="` + dataURL("application/gzip", content) + `"`)
	}
	return page.Execute(w, struct {
		Title, Nonce   string
		Styles         []template.URL
		Chart          template.URL
		Imports        template.HTML
		Data, Listings template.HTMLAttr
	}{
		Title: title, Nonce: rand.Text(),
		Styles: []template.URL{
			dataURL("text/css", embedded("third_party/uplot/uPlot.min.css")),
			dataURL("text/css;charset=utf-8", embedded("page/style.css")),
		},
		Chart: dataURL("text/javascript;charset=utf-8", chart), Imports: template.HTML(importMap),
		Data: link(packed.Bytes()), Listings: link(listings),
	})
}
