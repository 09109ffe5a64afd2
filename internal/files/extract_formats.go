package files

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"compress/bzip2"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"strings"

	"portico/internal/resources"
)

func (u *unpacker) readZip(source *Content) error {
	archive, err := zip.NewReader(source, source.Info.Size())
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return err
	}
	// The reader fails a member that is longer than it says, so these can be trusted.
	var total int64
	for _, f := range archive.File {
		total += int64(min(f.UncompressedSize64, 1<<60))
		if err := u.reserve(len(archive.File), total); err != nil {
			return err
		}
		if encrypted := f.Flags&1 != 0; encrypted {
			return u.refuse("bad_archive", "needs a password.")
		}
	}
	u.op.expect(Amount{len(archive.File), resources.Size(total)})
	for _, f := range archive.File {
		if err := u.addZipped(f); err != nil {
			return err
		}
	}
	return nil
}

func (u *unpacker) addZipped(f *zip.File) error {
	m := member{name: f.Name, mode: f.Mode(), modified: f.Modified, size: int64(f.UncompressedSize64)}
	if fromUnix := f.CreatorVersion>>8 == 3; !fromUnix {
		if m.name = strings.ReplaceAll(m.name, `\`, "/"); strings.HasSuffix(m.name, "/") { // as Windows writes them
			m.mode |= fs.ModeDir
		}
	}
	if strings.HasPrefix(m.name, "__MACOSX/") { // the Finder's own notes
		return nil
	}
	content, err := f.Open()
	if errors.Is(err, zip.ErrAlgorithm) {
		return u.refuse("bad_archive", "is compressed in a way that Portico cannot read.")
	} else if err != nil {
		return err
	}
	defer content.Close()
	if m.content = content; m.mode&fs.ModeSymlink != 0 {
		target, err := io.ReadAll(io.LimitReader(content, 4096))
		if m.link = string(target); err != nil {
			return err
		}
	}
	return u.add(m)
}

func (u *unpacker) readTar(source *Content, format Format) (err error) {
	var stream io.Reader = bufio.NewReaderSize(source, 256<<10)
	switch format {
	case TarGz:
		if stream, err = gzip.NewReader(stream); err != nil {
			return err
		}
	case TarBz2:
		stream = bzip2.NewReader(stream)
	}
	for archive := tar.NewReader(stream); ; {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			// The checksum comes after tar's padding.
			_, err = io.Copy(io.Discard, io.LimitReader(stream, 16<<20))
			return err
		}
		if err != nil && !errors.Is(err, tar.ErrInsecurePath) {
			return err
		}
		m := member{h.Name, h.FileInfo().Mode(), h.ModTime, h.Size, h.Linkname, h.Typeflag == tar.TypeLink, archive}
		if h.Typeflag == tar.TypeXGlobalHeader {
			m.name, m.mode = ".", fs.ModeDir|0o777
		}
		if err := u.add(m); err != nil {
			return err
		}
	}
}
