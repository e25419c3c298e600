# Copy ops/compose.env to .env and fill it in. See docs/operators.md.
name: spadework

x-spadework: &spadework
  image: spadework
  pull_policy: never
  init: true
  restart: unless-stopped
  env_file: .env
  environment:
    DATABASE_URL: postgres://spadework:${POSTGRES_PASSWORD:?}@database/spadework
    CELERY_BROKER_URL: redis://:${REDIS_PASSWORD:?}@redis/0
    SPADEWORK_URL: https://${SURVEY_HOST:?}
    SPADEWORK_SECRET_KEY: ${SPADEWORK_SECRET_KEY:?}
    SPADEWORK_BACKUPS: /backups
    LABEL_STUDIO_URL: http://label-studio:8080
    LABEL_STUDIO_PUBLIC_URL: https://${REVIEW_HOST:?}
    LABEL_STUDIO_API_KEY: ${LABEL_STUDIO_API_KEY:?}
  volumes:
    - files:/data/files # unused with SPADEWORK_S3_BUCKET
    - locale:/data/locale
    - backups:/backups
    - cache:/home/spadework/.cache
  depends_on:
    prepare: { condition: service_completed_successfully }
    redis: { condition: service_started }

x-database: &database
  restart: unless-stopped
  shm_size: 512mb
  healthcheck:
    test: [CMD, pg_isready, --host, 127.0.0.1]
    interval: 5s
    retries: 30

services:
  https:
    image: caddy:2
    restart: unless-stopped
    ports: ["80:80", "443:443"]
    environment:
      SURVEY_HOST: ${SURVEY_HOST:?}
      REVIEW_HOST: ${REVIEW_HOST:?}
      SURVEY_UPSTREAM: web:8000
      REVIEW_UPSTREAM: label-studio:8080
    volumes:
      - ./ops/Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data

  prepare:
    <<: *spadework
    build: . # the other services run the same image
    command: [prepare]
    restart: "no"
    depends_on:
      database: { condition: service_healthy }
  web:
    <<: *spadework
    deploy: { replicas: 2 }
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
  answers: { <<: *spadework, command: [serve, answers] }
  chores: { <<: *spadework, command: [serve, chores] }
  maps: { <<: *spadework, command: [serve, maps] }
  beat: { <<: *spadework, command: [serve, beat] }
  training: { <<: *spadework, command: [serve, training], profiles: [cpu] }
  training-gpu:
    <<: *spadework
    command: [serve, training]
    profiles: [gpu]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

  database:
    <<: *database
    image: postgis/postgis:17-3.5
    environment:
      POSTGRES_USER: spadework
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["database:/var/lib/postgresql/data"]
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?}"]

  label-studio:
    image: heartexlabs/label-studio:1.23.2
    restart: unless-stopped
    environment:
      PYTHONPATH: /spadework
      DJANGO_SETTINGS_MODULE: spadework_settings
      DJANGO_DB: default
      POSTGRE_HOST: review-database
      POSTGRE_PORT: "5432"
      POSTGRE_NAME: postgres
      POSTGRE_USER: postgres
      POSTGRE_PASSWORD: ${REVIEW_POSTGRES_PASSWORD:?}
      LABEL_STUDIO_HOST: https://${REVIEW_HOST:?}
      CSRF_TRUSTED_ORIGINS: https://${REVIEW_HOST:?}
      LABEL_STUDIO_USERNAME: admin@spadework.invalid
      LABEL_STUDIO_PASSWORD: ${FIRST_PASSWORD:?}
      LABEL_STUDIO_USER_TOKEN: ${LABEL_STUDIO_API_KEY:?}
      LABEL_STUDIO_ENABLE_LEGACY_API_TOKEN: "true"
      DISABLE_SIGNUP_WITHOUT_LINK: "true"
      COLLECT_ANALYTICS: "false"
      LATEST_VERSION_CHECK: "false"
      SENTRY_DSN: ""
      FRONTEND_SENTRY_DSN: ""
    volumes: ["label-studio:/label-studio/data", "./ops/label_studio/extension:/spadework:ro"]
    depends_on:
      review-database: { condition: service_healthy }
  review-database:
    <<: *database
    image: postgres:17
    environment:
      POSTGRES_PASSWORD: ${REVIEW_POSTGRES_PASSWORD:?}
    volumes: ["review-database:/var/lib/postgresql/data"]

volumes:
  backups:
  cache:
  certificates:
  database:
  files:
  label-studio:
  locale:
  review-database:
