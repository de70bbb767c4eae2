# A Qanat worker. Build on it to add the programs that your pipelines run.
FROM node:22-bookworm-slim AS build
WORKDIR /opt/qanat
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

# Temporal's worker needs glibc, which rules out Alpine.
FROM node:22-bookworm-slim
RUN apt-get update \
 && apt-get install --yes --no-install-recommends bubblewrap ca-certificates curl git procps \
 && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/qanat/package.json /opt/qanat/
COPY --from=build /opt/qanat/node_modules /opt/qanat/node_modules
COPY --from=build /opt/qanat/dist /opt/qanat/dist
COPY --from=build /opt/qanat/schemas /opt/qanat/schemas
COPY --from=build /opt/qanat/templates /opt/qanat/templates
# A new volume takes its owner from the folder that it is mounted on.
RUN ln -s /opt/qanat/dist/cli/main.js /usr/local/bin/qanat \
 && install --directory --owner=node --group=node /workspace
USER node
WORKDIR /workspace
CMD ["qanat", "worker"]
