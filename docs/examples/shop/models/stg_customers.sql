SELECT id AS customer_id, name, town FROM {{ ref('customers') }}
