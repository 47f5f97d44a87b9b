// Without validatorUrl: null, Swagger UI would send the contract's address to a public validator.
SwaggerUIBundle({ url: "/openapi.json", dom_id: "#main", validatorUrl: null, deepLinking: true });
