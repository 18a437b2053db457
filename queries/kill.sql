{{/* Stops one of chtrace's own queries. Over HTTP, closing the connection does not. */ -}}
KILL QUERY WHERE query_id = {id:String} AND user = currentUser() ASYNC
