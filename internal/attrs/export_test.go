package attrs

var (
	IsSecretName    = isSecretName
	LooksLikeSecret = looksLikeSecret
)
