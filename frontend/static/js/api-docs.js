// Swagger UI, served from this server. Its requests carry the page's cookie.

Reflect.get(
  window,
  "SwaggerUIBundle",
)({
  url: "/openapi.json",
  dom_id: "#api-docs",
  validatorUrl: null,
  deepLinking: true,
  defaultModelsExpandDepth: 0,
});
