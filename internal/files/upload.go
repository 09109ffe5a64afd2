package files

import "net/http"

// Uploads serves the tus protocol below basePath, such as "/api/v1/uploads".
func (s *Service) Uploads(basePath string) http.Handler { return http.NotFoundHandler() }
