// Swagger UI, served from this server. Its requests carry the page's cookie.

import { own } from "./addresses.js";

Reflect.get(
  window,
  "SwaggerUIBundle",
)({
  url: own("openapi.json"),
  dom_id: "#api-docs",
  validatorUrl: null,
  deepLinking: true,
  defaultModelsExpandDepth: 0,
});
