package installed

import "errors"

func identifyFile(string) (fileIdentity, error) { return fileIdentity{}, errors.ErrUnsupported }
