package api

import "github.com/danielgtaylor/huma/v2"

func (s Services) fileOperations(huma.API) {}
