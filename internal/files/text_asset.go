package files

import "os"

// OpenBelow opens a plain file for a document in dir that refers to it. Neither
// name nor a link on its way can lead out of dir, and the file itself is no link.
func (s *Service) OpenBelow(dir, name string) (*Content, error) {
	n, err := s.follow(dir)
	if err != nil {
		return nil, err
	}
	inside, leave, err := n.enter()
	if err != nil {
		return nil, explain("open", n.path, err)
	}
	defer leave()
	return inside.child(name).content(os.O_RDONLY)
}
