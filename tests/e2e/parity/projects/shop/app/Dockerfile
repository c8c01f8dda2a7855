ARG REGISTRY
FROM ${REGISTRY}/php
COPY . .
CMD ["php8.2", "-S", "0.0.0.0:8000", "web.php"]
